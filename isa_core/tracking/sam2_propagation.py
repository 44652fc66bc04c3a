"""`--tracker sam2`: tracking through short windows from each key frame, cached on disk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from exchange.boxes import NO_TRACK, Array, Boxes
from exchange.files import digest, write_whole
from isa_core.identities import HINT_GROUPS
from isa_core.matching import match
from isa_core.media.clip import Clip
from isa_core.progress import Progress
from isa_core.tracking import Tracker
from isa_core.tracking.params import DEFAULTS, Sam2Params, TrackingParams


@dataclass(frozen=True)
class Sam2Propagator:
    model: str
    folder: Path
    device: torch.device
    progress: Progress
    params: TrackingParams = DEFAULTS

    def follow(
        self, clip: Clip, shot: range, reviewed: Mapping[int, Boxes]
    ) -> tuple[dict[int, Boxes], Boxes]:
        """As `join_windows`. Frames count from the start of the shot."""
        params = self.params.sam2
        windows = plan_windows(sorted(reviewed), len(shot), params.max_frames)
        objects = {w: boxes for w in windows if len(boxes := reviewed[w[0]].objects)}
        size = np.tile(clip.frames[shot[0]][:2], 2)

        def path(window: range) -> Path:
            key = f"{self.model} {clip.slug} {shot[window[0]]} {window.step}".encode()
            return self.folder / f"{digest(key + objects[window].xyxy.tobytes())[:20]}.safetensors"

        # The cache holds the masks' boxes, in shares of the image's sides.
        masks = {window: _read(path(window))[: len(window)] for window in objects}
        if due := sorted((w for w in objects if len(masks[w]) < len(w)), key=max):
            self.folder.mkdir(parents=True, exist_ok=True)
            steps = self._track(clip, shot, {window: objects[window] for window in due})
            for window, found in self.progress.track(steps, "SAM 2", sum(map(len, due))):
                if len(found) == len(window):
                    masks[window] = np.stack(found) / size
                    write_whole(path(window), save({"masks": masks[window]}))
        tracked = {w: add_margins(objects[w], w, masks[w] * size, params) for w in objects}
        return join_windows(reviewed, tracked, params)

    @cached_property
    def _tracker(self) -> Tracker[Array]:
        from isa_core.tracking.sam2 import Sam2  # transformers is slow to import

        return Sam2(self.model, self.device, self.progress, self.params)

    def _track(
        self, clip: Clip, shot: range, windows: Mapping[range, Boxes]
    ) -> Iterator[tuple[range, list[Array]]]:
        """After each frame, a window and its boxes so far. The clip is decoded once."""
        images = clip.read({shot[at] for window in windows for at in window})
        recent: dict[int, Array] = {}
        for window, objects in windows.items():
            while shot[max(window)] not in recent:
                index, image = next(images)
                recent[index], oldest = image, index - self.params.sam2.max_frames
                recent = {at: image for at, image in recent.items() if at >= oldest}
            found = []
            for xyxy, _ in self._tracker.follow((recent[shot[at]] for at in window), objects.xyxy):
                found.append(xyxy)
                yield window, found


def _read(path: Path) -> Array:
    try:
        return load(path.read_bytes())["masks"]
    except (FileNotFoundError, SafetensorError):
        return np.zeros(0)


def plan_windows(keys: Sequence[int], length: int, max_frames: int) -> list[range]:
    """Each starts on one of the sorted `keys`. Two that head for each other share one frame."""
    windows = []
    for start, stop in pairwise([-1, *keys, length]):
        middle = (start + stop) // 2
        if stop - start < 2:
            continue
        if start >= 0:
            last = min(middle if stop < length else stop - 1, start + max_frames)
            windows.append(range(start, last + 1))
        if stop < length:
            last = max(middle if start >= 0 else 0, stop - max_frames)
            windows.append(range(stop, last - 1, -1))
    return [window for window in windows if len(window) > 1]


def add_margins(objects: Boxes, window: range, masks: Array, params: Sam2Params) -> Boxes:
    """From (frames, objects, 4) boxes around masks, the boxes that the annotator would draw: with
    the margins that they left in the first frame. `track` is the object's row."""
    sides, margins = np.tile(masks[..., 2:] - masks[..., :2], 2), objects.xyxy - masks[0]
    xyxy = masks + margins / sides[0] * sides
    limit = params.max_margin * np.tile(objects.xyxy[:, 2:] - objects.xyxy[:, :2], 2)
    step, row = np.nonzero(np.isfinite(xyxy[1:]).all(axis=2) & (abs(margins) <= limit).all(axis=1))
    frames = np.array(window[1:])[step]
    return Boxes.of(xyxy[1 + step, row], objects.label[row], track=row, frame=frames)


def join_windows(
    reviewed: Mapping[int, Boxes], tracked: Mapping[range, Boxes], params: Sam2Params
) -> tuple[dict[int, Boxes], Boxes]:
    """The reviewed frames, with one track id for objects whose windows meet, and every tracked
    box. Ids that people gave are never changed."""
    ids = {at: boxes.track.copy() for at, boxes in reviewed.items()}
    # Each is a statement of its own: windows that fail to meet do not show that objects differ.
    last_statement = max(own.max(initial=0) for own in ids.values()) // HINT_GROUPS
    unused = count((last_statement + 1) * HINT_GROUPS, HINT_GROUPS)
    forward = {window[-1]: window for window in tracked if window.step > 0}
    kept = []
    for window, boxes in tracked.items():
        if window.step < 0 and (other := forward.get(window[-1])):
            a, b = (tracked[w][tracked[w].frame == window[-1]] for w in (other, window))
            rows, columns = match(a, b, params.same_object_iou)
            first, last = (np.flatnonzero(~reviewed[w[0]].ignore) for w in (other, window))
            before, after = ids[other[0]], ids[window[0]]
            for row, column in zip(first[a.track[rows]], last[b.track[columns]], strict=True):
                if after[column] == NO_TRACK and before[row] not in after[after != NO_TRACK]:
                    before[row] = next(unused) if before[row] == NO_TRACK else before[row]
                    after[column] = before[row]
            boxes = boxes[(boxes.frame != window[-1]) | ~np.isin(boxes.track, b.track[columns])]
        kept.append(boxes)
    return {at: boxes.but(track=ids[at]) for at, boxes in reviewed.items()}, Boxes.concat(kept)
