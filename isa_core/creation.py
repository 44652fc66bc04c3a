"""Making a session. Everything is checked before anything is written."""

from collections.abc import Sequence
from pathlib import Path

from isa_core.classes import check_names
from isa_core.detection.vocabulary import counterparts
from isa_core.media.clip import Clip, Kind
from isa_core.media.sources import find_footage, index_clips
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.store.workspace import Workspace
from isa_core.views.planning import check_place

_CLIPS_LISTED = 20


def create_workspace(
    root: Path,
    sources: Sequence[Path],
    classes: Sequence[str],
    folders: Kind | None,
    settings: Settings,
    progress: Progress,
) -> Workspace:
    names = check_names(classes)
    check_place(root)
    clips = index_clips(find_footage(sources), folders, progress)
    if Path(settings.model).is_dir():
        settings = settings.model_copy(update={"model": str(Path(settings.model).resolve())})

    from isa_core.detection.scan import cache_bytes  # torch, only once the footage is in order
    from isa_core.rounds.relabelling import load_detector

    labels = load_detector(settings, progress).labels
    workspace = Workspace.create(root, names, clips, settings)
    for number, clip in enumerate(clips):
        if number < _CLIPS_LISTED or not clip.tracked:
            progress.say(_describe(clip, judged=folders is None))
    for name, columns in zip(names, counterparts(names, labels), strict=True):
        known_as = " and ".join(repr(labels[column]) for column in columns)
        verdict = (
            f"the detector knows it as {known_as}"
            if columns
            else ("new to the detector, so it is learnt from the first corrections")
        )
        progress.say(f"Class {name!r}: {verdict}.")
    frames = sum(map(len, clips))
    size = sum(cache_bytes(clip, range(len(clip)), settings.max_side) for clip in clips)
    progress.say(
        f"Made {root}: {frames} frames in {len(clips)} source(s). It ends {settings.goal(frames)}. "
        f"Its cache will take {size / 1e6:,.0f} MB."
    )
    return workspace


def _describe(clip: Clip, judged: bool) -> str:
    width, height = clip.frames[0][:2]
    if clip.kind == "images":
        hint = " (--folders frames would make them one clip)" if judged else ""
        return f"{clip.source}: {len(clip)} unrelated pictures, so nothing is tracked{hint}."
    if clip.kind == "frames":
        hint = " (--folders images would keep them apart)" if judged else ""
        return f"{clip.source}: one clip of {len(clip)} frames, {width}x{height}{hint}."
    return f"{clip.source}: {len(clip)} frames, {width}x{height}."
