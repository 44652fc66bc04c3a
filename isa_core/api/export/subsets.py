"""Which frames go into an export, and on which side of its split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from exchange.document import Document, ImageLabels
from exchange.errors import IsaError
from exchange.words import counted, listed
from isa_core.api.export.layouts import UNSPLIT, Frames
from isa_core.api.export.split import split
from isa_core.media.clip import Clip, FrameKey


def exported_clips(clips: Sequence[Clip], format: str) -> list[Clip]:
    kept = [clip for clip in clips if clip.tracked or format not in ("mot", "mp4")]
    if not kept:
        raise IsaError("Unrelated images have no tracks. Export as coco, yolo or voc.")
    return kept


@dataclass(frozen=True)
class FrameSelector:
    clips: Sequence[Clip]
    labels: Document
    """Of every frame, in order."""
    report: Callable[[str], object]

    def frames(self, format: str, reviewed_only: bool) -> Frames:
        """Leaves out any frame that would look empty without being known to be."""
        kept = {clip.number for clip in exported_clips(self.clips, format)}
        if untracked := [clip.source for clip in self.clips if clip.number not in kept]:
            self.report(f"Left out, as they have no tracks: {', '.join(untracked)}.")
        keys = (FrameKey(clip.number, index) for clip in self.clips for index in range(len(clip)))
        every = {k: p for k, p in zip(keys, self.labels.pictures, strict=True) if k.clip in kept}
        origins = ("human",) if reviewed_only else ("human", "model")
        frames = {key: image for key, image in every.items() if image.origin in origins}
        if not frames:
            raise IsaError(
                "No frame is reviewed yet. Leave out --reviewed-only."
                if reviewed_only
                else "No frame is labelled yet. Run isa auto, or wait for the engine."
            )
        if unlabelled := sum(image.origin == "none" for image in every.values()):
            self.report(
                f"Left out {counted(unlabelled, 'frame')} with no labels yet. "
                "Wait for the engine, or run isa auto, and export again."
            )
        if format == "voc":
            return {key: _in_whole_pixels(image) for key, image in frames.items()}
        return self._without_false_negatives(frames) if format == "yolo" else frames

    def subsets(self, frames: Frames, share: float) -> dict[str, Frames]:
        if not share:
            return {UNSPLIT: frames}
        objects = {key: p.boxes.label[~p.boxes.ignore] for key, p in frames.items()}
        sides = split(self.clips, share, objects)
        train, val = (
            {key: image for key, image in frames.items() if sides.get(key) == side}
            for side in ("train", "val")
        )
        if not train or not val:
            raise IsaError(
                f"{counted(len(frames), 'frame')} cannot be split without neighbours on both "
                "sides. Label more of the footage, or export without a split."
            )
        gaps = len(frames) - len(train) - len(val)
        self.report(
            f"Split: {counted(len(train), 'frame')} for training and {len(val):,} for validation."
            + (f" Left out {gaps:,} between them." if gaps else "")
        )
        self._report_boxes_per_class(*([objects[key] for key in side] for side in (train, val)))
        return {"train": train, "val": val}

    def _without_false_negatives(self, frames: Frames) -> Frames:
        """YOLO has no ignore regions, and an empty label file says that nothing is there."""
        kept = {k: p for k, p in frames.items() if not (len(p.boxes) and p.boxes.ignore.all())}
        if not kept:
            raise IsaError("There are only ignore regions, which YOLO lacks. Export as coco.")
        if lost := len(frames) - len(kept):
            self.report(f"Left out {counted(lost, 'frame')} with only ignore regions.")
        return kept

    def _report_boxes_per_class(self, *sides: list[np.ndarray]) -> None:
        names = self.labels.classes
        train, val = (np.bincount(np.concatenate(side), minlength=len(names)) for side in sides)
        rows = list(zip(names, train.tolist(), val.tolist(), strict=True))
        for name, trained, held in rows:
            self.report(f"  {name}: {counted(trained, 'box')} in train, {held:,} in val")
        if lone := [name for name, trained, held in rows if bool(trained) != bool(held)]:
            self.report(f"Too few or too close together to be in train and val: {listed(lone)}.")


def _in_whole_pixels(image: ImageLabels) -> ImageLabels:
    """VOC's readers call `int` on the text of a corner. A box stays at least one pixel wide."""
    corners, size = np.rint(image.boxes.xyxy), np.array([image.width, image.height])
    low = corners[:, :2].clip(0, size - 1)
    high = corners[:, 2:].clip(low + 1, size)
    return replace(image, boxes=image.boxes.but(xyxy=np.hstack([low, high]) + 0.0))
