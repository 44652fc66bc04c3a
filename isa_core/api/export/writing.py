"""`export`: writing the labels as one file or as a data set."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from exchange.boxes import Array
from exchange.document import Document
from exchange.errors import IsaError
from exchange.files import write_lines
from exchange.formats import coco, mot_writer
from exchange.words import counted, listed
from isa_core.api.export.layouts import LAYOUTS, YOLO_IMAGES, DataSet, Frames, cvat_lines
from isa_core.api.export.subsets import FrameSelector, Subset, exported_clips
from isa_core.api.export.target import Target, files_in
from isa_core.media.clip import changed
from isa_core.progress import Progress
from isa_core.review.parsing import without_zones
from isa_core.store.exports import Export, remember
from isa_core.store.labels import document_of
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

FORMATS = (*LAYOUTS, "mp4", "model")
_SUFFIXES = {".json": "coco", ".xml": "cvat", ".txt": "mot", ".mp4": "mp4"}
"""Of the formats that can be one file."""


def choose_format(path: Path, format: str | None, images: bool, val: float) -> str:
    """The given format, or else the extension's. Refuses options that do not suit it."""
    implied = _SUFFIXES.get(path.suffix.lower())
    format = format or implied or "coco"
    if format not in FORMATS:
        raise IsaError(f"{format!r} is not a format. Name one of: {', '.join(FORMATS)}.")
    if not 0 <= val < 1:
        raise IsaError(f"{val!r} is not a validation share. Give one such as 0.2.")
    if format == "mp4" and images:
        raise IsaError("A video has the images in it already. Leave out --images.")
    if implied and (implied != format or images or val):
        raise IsaError(
            f"{path}: this is the name of one {implied} file, and the export is "
            f"{'a data set' if implied == format else format}. Name a folder or a .zip, "
            f"such as {path.with_suffix('')}."
        )
    return format


def check_target(target: Target, format: str, images: bool, val: float) -> None:
    """Refuses what can be refused without the labels."""
    if _is_one_file(target, format, images, val):
        target.check_file()
    else:
        target.check_folder(has_media=images or format == "mp4")


def describe_written(labels: Document, path: Path) -> str:
    boxes = sum(len(image.boxes) for image in labels.pictures)
    regions = sum(int(image.boxes.ignore.sum()) for image in labels.pictures)
    reviewed = sum(image.origin == "human" for image in labels.pictures)
    return (
        f"Wrote {counted(boxes, 'box')} on {counted(len(labels.pictures), 'frame')}"
        + (f" ({reviewed:,} reviewed)" if reviewed else "")
        + f" to {path}."
        + (f" The boxes include {counted(regions, 'ignore region')}." if regions else "")
    )


@dataclass(frozen=True)
class Exporter:
    workspace: Workspace
    progress: Progress
    images: bool
    subset: Subset
    val: float
    force: bool = False

    def write(self, path: Path, format: str | None) -> Document:
        """Returns what was written."""
        format, every = choose_format(path, format, self.images, self.val), self.subset.every
        if not isinstance(every, int) or every < 1:
            raise IsaError(f"`every` is {every!r}. Give a whole number of frames, from 1.")
        target = Target.of(self.workspace, path, self.force)
        return self._write_model(target) if format == "model" else self.write_to(target, format)

    def write_to(self, target: Target, format: str, is_remembered: bool = True) -> Document:
        self.check(target, format)
        with self.workspace.reading() as tables:
            state, newest, notes = SessionState.read(tables), tables.newest_answer(), list[str]()
            labels, live = (
                document_of(state.clips, tables, state),
                np.array(tables.classes().live()),
            )
        selector = FrameSelector(state.clips, labels, self.subset, notes.append)
        subsets = selector.subsets(selector.frames(format), self.val)
        frames = dict(sorted(item for subset in subsets.values() for item in subset.items()))
        written = Document(labels.classes, list(frames.values()))
        if _is_one_file(target, format, self.images, self.val):
            self._write_file(target, format, written, next(iter(frames)).clip)
        else:
            with target.folder(has_media=self.images or format == "mp4") as folder:
                data = DataSet(
                    folder, labels.classes, self.workspace.stored_clips, subsets, self.images
                )
                self._fill(data, target, format, frames)
        if is_remembered and format != "mp4":
            notes += self._remember(frames, state, newest, live)
        if format == "yolo":
            notes += self._yolo_notes(frames)
            objects = [replace(p, boxes=p.boxes.objects) for p in written.pictures]
            written = replace(written, pictures=objects)
        for note in notes:
            self.progress.say(note)
        self._warn_of_changed()
        return written

    def check(self, target: Target, format: str) -> None:
        """Refuses what can be refused without the labels."""
        chosen, path = self.subset.clips(self.workspace.present_clips()), target.path
        clips = len(exported_clips(chosen, format))
        if _is_one_file(target, format, self.images, self.val) and format != "coco" and clips > 1:
            raise IsaError(
                f"{path}: one {format} file holds one clip, and there are {clips}. Name a "
                f"folder, such as {path.with_suffix('')}, with --format {format}, or one clip "
                "with --source."
            )
        check_target(target, format, self.images, self.val)

    def _remember(self, frames: Frames, state: SessionState, newest: int, live: Array) -> list[str]:
        """`live` has the session's label for each of the export's."""
        zones, frame = self.workspace.zones_ever, self.workspace.frame
        own = {k: without_zones(p.boxes, zones[k.clip], frame(k)) for k, p in frames.items()}
        export = Export.of(own, state.reviews, newest, state.history.amendments.scope())
        if remember(
            self.workspace, replace(export, boxes=export.boxes.but(label=live[export.boxes.label]))
        ):
            return []
        return [f"{self.workspace.exports}: cannot be written, so `isa submit` will not know this."]

    def _warn_of_changed(self) -> None:
        """The labels are still those of the original, and stay exportable without it."""
        for clip in self.subset.clips(self.workspace.clips):
            if path := clip.changed_file():
                self.progress.say(f"These labels are not of the file as it is now. {changed(path)}")

    def _yolo_notes(self, frames: Frames) -> list[str]:
        notes = []
        if count := sum(int(image.boxes.ignore.sum()) for image in frames.values()):
            regions = f"YOLO cannot mark the {counted(count, 'ignore region')} beside objects"
            grey = "Those areas are grey in the images" if self.images else "--images greys them"
            notes.append(f"{regions}. {grey}.")
        if self.images:
            return notes
        suffixes = {Path(image.file_name).suffix.lower() for image in frames.values()}
        if unread := sorted(suffixes.difference(YOLO_IMAGES)):
            notes.append(f"Ultralytics may not read {listed(unread)}. --images writes them as PNG.")
        if len(frames) < sum(map(len, self.workspace.clips)):
            notes.append("Add only the images that have a label file: others train as background.")
        return notes

    def _write_model(self, target: Target) -> Document:
        if (
            self.images
            or self.val
            or any((self.subset.reviewed_only, self.subset.every > 1, self.subset.sources))
        ):
            raise IsaError(
                "A model has no frames. Leave out --images, --reviewed-only, --every, --source "
                "and --val."
            )
        from isa_core.api.export.model import write_model  # torch is slow to import

        return Document(write_model(self.workspace, target, self.progress), [])

    def _write_file(self, target: Target, format: str, labels: Document, number: int) -> None:
        clip, path = self.workspace.clips[number], target.path
        if format == "mot" and labels.pictures[-1].frame_index != len(labels.pictures) - 1:
            why = "reviewed" if self.subset.reviewed_only else "labelled yet"
            why = "exported" if self.subset.every > 1 or clip.span else why
            raise IsaError(
                f"{path}: in one MOT file, the frames that are not {why} would look empty. Name a "
                f"folder, such as {path.with_suffix('')}, with --format mot: it lists its frames."
            )
        with target.file() as draft:
            if format == "mp4":
                from isa_core.api.export.video import write_overlay  # OpenCV is slow to import

                write_overlay(draft, clip, labels, self.progress)
            elif format == "cvat":
                write_lines(draft, cvat_lines(clip, labels))
            else:
                write_lines(draft, (coco if format == "coco" else mot_writer).lines(labels))

    def _fill(self, data: DataSet, target: Target, format: str, frames: Frames) -> None:
        """The names are checked before the images or the videos are made, which takes long."""
        if format == "mp4":
            from isa_core.api.export.video import write_overlay

            videos = {f"{at / clip.slug}.mp4": (clip, own) for at, clip, own in data.by_clip()}
            target.check_folder(True, videos)
            for name, (clip, own) in videos.items():
                (data.folder / name).parent.mkdir(exist_ok=True)
                write_overlay(data.folder / name, clip, data.document(own), self.progress)
            return
        LAYOUTS[format](data)
        if self.images:
            from isa_core.api.export.images import save_images  # the decoders are slow to import

            target.check_folder(
                True, [*files_in(data.folder), *map(str, data.image_paths.values())]
            )
            regions = {key: p.boxes for key, p in frames.items() if p.boxes.ignore.any()}
            save_images(data, regions if format == "yolo" else {}, self.progress)


def _is_one_file(target: Target, format: str, images: bool, val: float) -> bool:
    plain = not (images or val or target.is_zip)
    return target.path.suffix.lower() in _SUFFIXES or (format == "coco" and plain)
