"""Which frames go into an export, and on which side of its split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exchange.boxes import Boxes
from exchange.document import Document, ImageLabels
from exchange.errors import IsaError
from exchange.words import counted, listed
from isa_core.api.export.layouts import UNSPLIT, Frames
from isa_core.api.export.split import split
from isa_core.media.clip import Clip, FrameKey
from isa_core.store.frame_names import find_source


class Subset(NamedTuple):
    """The frames that someone wants."""

    reviewed_only: bool = False
    every: int = 1
    sources: Sequence[str] = ()
    """None means all."""

    def clips(self, clips: Sequence[Clip]) -> list[Clip]:
        present = [clip for clip in clips if len(clip)]
        named = {find_source(present, source).number for source in self.sources}
        return [clip for clip in present if not named or clip.number in named]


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
    subset: Subset
    report: Callable[[str], object]

    def frames(self, format: str) -> Frames:
        """Leaves out any frame that would look empty without being known to be."""
        chosen, (reviewed_only, step, _) = self.subset.clips(self.clips), self.subset
        kept = {clip.number for clip in exported_clips(chosen, format)}
        if untracked := [clip.source for clip in chosen if clip.number not in kept]:
            self.report(f"Left out, as they have no tracks: {', '.join(untracked)}.")
        keys = (FrameKey(clip.number, index) for clip in self.clips for index in range(len(clip)))
        pairs = zip(keys, self.labels.pictures, strict=True)
        every = {k: p for k, p in pairs if k.clip in kept and not k.position % step}
        origins = ("human",) if reviewed_only else ("human", "model")
        every = self._without_unknowns(every, format)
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
        chosen = {key.clip for key in frames}
        clips = [c if c.number in chosen else replace(c, frames=()) for c in self.clips]
        sides = split(clips, share, objects)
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

    def _without_unknowns(self, frames: Frames, format: str) -> Frames:
        """A frame that was reviewed before a class existed has the model's boxes for it. If the
        model has found none anywhere, only COCO can say that the frame's are unknown."""
        early = {key: image for key, image in frames.items() if image.unreviewed_classes}
        if not early:
            return frames
        labels = sorted({label for image in early.values() for label in image.unreviewed_classes})
        by_model = Boxes.concat(p.boxes for p in self.labels.pictures if p.origin == "model")
        is_unknown = (
            format not in ("coco", "mp4") and not np.isin(labels, by_model.objects.label).all()
        )
        is_left_out = is_unknown or self.subset.reviewed_only
        names, count = (
            listed([self.labels.classes[c] for c in labels]),
            counted(len(early), "frame"),
        )
        self.report(
            f"Left out {count} reviewed before there was the class {names}."
            if is_left_out
            else f"The model drew the class {names} on {count} reviewed before it existed."
        )
        kept = {key: image for key, image in frames.items() if not (is_left_out and key in early)}
        origins = {image.origin for image in kept.values()}
        if "human" not in origins and (self.subset.reviewed_only or "model" not in origins):
            raise IsaError(
                f"No frame is reviewed for the class {names} yet. Answer the next round, or say "
                "that the reviewed frames have none: isa classes add SESSION NAME --absent"
            )
        return kept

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
