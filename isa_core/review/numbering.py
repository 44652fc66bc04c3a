"""Labels that give frames by number: which clip they are of, and which frame a number is."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from exchange import timelines
from exchange.clutter import VIDEO_SUFFIXES
from exchange.document import FrameSequence, ImageLabels
from exchange.errors import BadFile
from exchange.names import base_name, letters, name_key, stem, without_prefixes, without_roboflow
from exchange.places import Folders, Place, distinctive, folder_key, is_split, shared_tail
from exchange.words import counted, listed
from isa_core.media.clip import Clip, Frame
from isa_core.media.discovery import natural_order
from isa_core.review.image_names import NotInSession, is_other_image, not_in_session, read_error

_PART = re.compile(r"(job|task|part)[\s_-]*\d+")
_SPELLINGS: tuple[Callable[[str], str], ...] = (name_key, letters)
_RATE_TOLERANCE = 0.01
_NUMBERED = re.compile(r"(.*?)(?:[\s_.#-]+f|^f|[\s_.#-]*frame)?[\s_.#-]*(?<!\d)(\d{1,9})")
_ROBOFLOW_SAMPLE = re.compile(rf"_({'|'.join(s[1:] for s in VIDEO_SUFFIXES)})-t?\d+$")


class Series(NamedTuple):
    """Numbered frames that belong together."""

    name: str
    """Of their video, or what their names start with. It may be empty."""
    location: Folders
    hint: Folders

    @classmethod
    def of(cls, name: str, place: Place) -> "Series":
        return cls(name, (*place.location, *(place.stated if place.within else ())), place.hint)


class NoClip(NamedTuple):
    cause: str
    """Continues a sentence that names the frames."""
    remedy: str = ""


def split_number(file_name: str) -> tuple[str, int] | None:
    """`cam1_0013.jpg` is number 13 of `cam1`."""
    bare = name_key(stem(file_name))[-255:]
    plain = without_prefixes(without_roboflow(bare))[-1]
    if without_roboflow(bare) != bare and _ROBOFLOW_SAMPLE.search(plain):
        raise NotInSession(
            f"{base_name(file_name)} is Roboflow's name for a sample of a video. Its number "
            "counts samples and not frames, and the file does not say how often they were taken.",
            "Export the data set with its images, and make the session from those.",
            kind="Roboflow's samples of a video",
        )
    found = _NUMBERED.fullmatch(plain)
    return (found[1], int(found[2])) if found else None


class Numbering:
    def __init__(self, clips: Sequence[Clip], chosen: Clip | None) -> None:
        """`chosen` is the clip that the user says the labels are of."""
        self._clips, self._chosen = clips, chosen
        self._named = cache(self._clips_named)
        self.clip_of = cache(self._clip_of)
        self._names: set[str] = set()
        self._claimed: set[int] = set()
        self._claiming: set[Folders] = set()

    def observe(self, every: Iterable[Series]) -> None:
        """Where one series of a file names a clip, the others are not of that clip."""
        for series in set(every):
            self._names.add(series.name)
            self._claimed.update(clip.number for clip in self._named(series))
            self._claiming.update([series.location] if series.name and self._named(series) else [])

    def _clip_of(self, series: Series) -> Clip | NoClip:
        named, chosen = self._named(series), self._chosen
        if len(named) == 1 and chosen in (None, named[0]):
            return named[0]
        if chosen:
            is_others = chosen.number in self._claimed or len(self._names) > 1
            if any(clip is chosen for clip in named) or not (is_others or (series.name and named)):
                return chosen
            return NoClip(f"which is of other footage than {chosen.source}.")
        possible = named or [clip for clip in self._clips if clip.tracked] or self._clips
        if len(possible) > 1 and (named or not series.name):
            cause = f"and does not say which of {listed([c.source for c in possible])} that is of."
            return NoClip(cause, "Name it with --source.")
        clip = possible[0]
        is_others = clip.number in self._claimed and series.location not in self._claiming
        if series.name or is_others or _is_of_a_neighbour(series, clip):
            remedy = "If the labels are of one video, name it with --source."
            return NoClip("which is not in the footage.", remedy)
        if clip.is_folder and not clip.tracked:
            return NoClip(
                f"by number, and the session has {clip.source} as unrelated images.",
                "If they are its frames, name it with --source, or make the session with "
                "--folders frames.",
            )
        return clip

    def _clips_named(self, series: Series) -> list[Clip]:
        """By the series' name if it has one, and then by its folders."""
        if exact := [clip for clip in self._clips if clip.source == series.name]:
            return exact
        clips = self._called(series.name) if series.name else self._clips
        fits = [self._fit(series, clip) for clip in clips]
        least = max([*fits, 0 if series.name else 1])
        return [clip for clip, fit in zip(clips, fits, strict=True) if fit == least]

    def _fit(self, series: Series, clip: Clip) -> int:
        """A folder that holds several videos names none of them, even if one has its name."""
        folders, is_video = distinctive(series.location), not clip.is_folder
        home = distinctive(clip.path.parent.parts)
        ours = (*home, clip.path.name) if is_video else distinctive(clip.path.parts)
        paths = [folders]
        while paths[-1] and (is_split(last := paths[-1][-1]) or _PART.fullmatch(folder_key(last))):
            paths.append(paths[-1][:-1])
        paths = [path for path in paths if not (is_video and path == home)]
        paths.append((*folders, *distinctive(series.hint)) if distinctive(series.hint) else ())
        fit = max(shared_tail(path, ours) for path in paths)
        if is_video and "/" in clip.source:
            fit = max(fit, shared_tail(folders, home) + bool(fit))
        return max(fit, folders[-1:] == (clip.slug,) and clip.slug not in ("clip", *home[-1:]))

    def _called(self, name: str) -> list[Clip]:
        """Those that a video's name or path, or the start of a frame's name, may mean."""
        path = PureWindowsPath(name)
        folders = () if path.anchor else distinctive(path.parts[:-1])[-1:]
        for spelling, plain in product(_SPELLINGS, without_prefixes(path.name)):
            clips = self._by_name.get((spelling, spelling(plain)), [])
            if folders:
                clips = [c for c in clips if shared_tail(folders, distinctive(c.path.parts[:-1]))]
            if clips:
                return clips
        return []

    @cached_property
    def _by_name(self) -> dict[tuple[Callable[[str], str], str], list[Clip]]:
        found = defaultdict(list)
        for spelling, clip in product(_SPELLINGS, self._clips):
            for name in set(map(spelling, _names_of(clip))) - {""}:
                found[spelling, name].append(clip)
        return found


def _names_of(clip: Clip) -> set[str]:
    names = {base_name(clip.source), clip.path.name}
    return names if clip.is_folder else names | set(map(stem, names))


def _is_of_a_neighbour(series: Series, clip: Clip) -> bool:
    """Whether the labels' folder or file is named after other footage that lies beside the clip."""
    names = {*distinctive(series.location)[-1:], *series.hint[-1:]}
    ours = distinctive(clip.path.parts)[-1:]
    for name in (name for name in names if ours and folder_key(name) != folder_key(ours[0])):
        other = Path(*(name if part == ours[0] else part for part in clip.path.parts))
        with suppress(OSError, ValueError):
            if not clip.is_folder and other.with_name(name + clip.path.suffix).is_file():
                return True
            if clip.is_folder and is_other_image(other / str(clip.frames[0].file), clip, 0):
                return True
    return False


def unroll(
    timeline: FrameSequence, clip: Clip, first_frame: int | None, approximate: bool
) -> tuple[list[tuple[ImageLabels, int | None]], NotInSession | None]:
    """An image for each frame, with its number in the source; and an error, if some have none.

    `approximate` allows a box to be a frame off.
    """
    if first_frame is not None and timeline.first_frame is not None:
        boxes = timeline.image.boxes
        boxes = boxes.but(frame=boxes.frame + timeline.first_frame - first_frame)
        timeline = replace(timeline, image=replace(timeline.image, boxes=boxes))
        if boxes.frame.min(initial=0) < 0:
            raise BadFile(f"it has frames before number {first_frame}.", "Leave out --first-frame.")
    if clip.span:  # the labels are numbered as the source is, of which the session has a part
        length = max(clip.span[-1] + 1, timelines.end(timeline))
        clip = replace(clip, frames=(Frame(*clip.frames[0][:2]),) * length, span=None)
    if timeline.velocity is not None:
        timeline = _at_true_rate(timeline, clip, approximate)
    slots = _slots(timeline, clip)
    images = timelines.images(timeline, len(slots))
    placed = [(image, slots[image.frame_index or 0]) for image in images]
    if (end := timelines.end(timeline)) > len(slots):
        has = counted(len(clip), "frame")
        cause = f"it has {counted(end, 'frame')}, but {clip.source} has only {has}."
        return placed, NotInSession(cause, kind="past the end of the footage")
    for image in (image for image, at in placed if at is None and len(image.boxes)):
        cause = f"it has boxes on {image.file_name}, whose image was set aside or is missing."
        return placed, NotInSession(cause, kind="set aside or missing")
    return placed, None


def _at_true_rate(timeline: FrameSequence, clip: Clip, approximate: bool) -> FrameSequence:
    """Label Studio counts frames by the clock, at 24 per second unless it is told otherwise."""
    if timeline.frames:
        if abs(len(timeline.frames) - len(clip)) <= 1:
            return timelines.cut(timeline, len(clip))
        ratio, counts = len(clip) / len(timeline.frames), f"{len(timeline.frames)} frames"
    else:
        ratio = float(clip.frame_rate()) / (timeline.rate or float(clip.frame_rate()))
        counts = f"{timeline.rate or 0:.3g} frames per second"
        if abs(ratio - 1) <= _RATE_TOLERANCE:
            return timeline
    rate = float(clip.frame_rate())
    has = f"{clip.source} has {counted(len(clip), 'frame')} at {rate:.4g} per second"
    if timeline.frames and timeline.rate and abs(timeline.rate * ratio / rate - 1) > 0.1:
        raise BadFile(
            f"its video has {counts} at {timeline.rate:.4g} per second, and {has}.",
            "Import it into a session of the video that was labelled.",
        )
    if not approximate:
        raise BadFile(
            f"Label Studio counted {counts}, and {has}, so its frame numbers are not the video's.",
            "Import it --as proposals, which places the boxes by time. Or set the frameRate of "
            "the labeling config's <Video> to the video's before labelling.",
        )
    return timelines.cut(timelines.resampled(timeline, ratio), len(clip))


def _slots(timeline: FrameSequence, clip: Clip) -> Sequence[int | None]:
    """The position of each of the timeline's frames. A folder may lack images that it counts."""
    if not clip.is_folder or (timeline.image.source == clip.source and not timeline.of_images):
        return range(len(clip))
    positions = {str(frame.file): at for at, frame in enumerate(clip.frames)}
    aside = [path.name for path in not_in_session(clip) if read_error(path)]
    names = sorted([*positions, *aside], key=lambda name: natural_order(Path(name)))
    if timeline.of_images and names != sorted(names):
        ours, theirs = next(p for p in zip(names, sorted(names), strict=True) if p[0] != p[1])
        raise BadFile(
            f"it gives images by number and not their order: CVAT may have put {theirs} before "
            f"{ours}, or after it.",
            "Export the task as CVAT for images, which names them.",
        )
    if timeline.first_frame is not None and all(re.fullmatch(r"\d{1,6}", stem(n)) for n in names):
        # In MOT, frame 7 is 000007.jpg, whichever images before it are gone.
        numbers = {int(stem(name)) - 1: positions.get(name) for name in names}
        boxed = set(timeline.image.boxes.frame.tolist())
        if -1 not in numbers and (boxed <= numbers.keys() or timelines.end(timeline) > len(names)):
            return [numbers.get(at) for at in range(max(numbers) + 1)]
    return [positions.get(name) for name in names]
