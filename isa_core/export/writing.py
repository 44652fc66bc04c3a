"""`export`: choosing the frames, and writing them as one file or as a data set."""

import shutil
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from exchange.document import Document
from exchange.errors import IsaError
from exchange.files import write_lines
from exchange.formats import coco, mot_writer
from exchange.request import save_picture
from isa_core.export.labels import best_labels
from isa_core.export.layouts import LAYOUTS, UNSPLIT, DataSet, Frames, cvat_lines
from isa_core.export.split import split
from isa_core.export.target import check_file, check_folder, export_folder
from isa_core.media.clip import Clip, FrameKey, changed
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace

FORMATS = (*LAYOUTS, "mp4", "model")
_SUFFIXES = {".json": "coco", ".xml": "cvat", ".txt": "mot", ".mp4": "mp4"}
"""Of the formats that can be one file."""


def choose_format(path: Path, format: str | None, images: bool, val: float) -> str:
    """The one that is given, or else by the path's ending. Refuses options that do not suit it."""
    implied = _SUFFIXES.get(path.suffix.lower())
    format = format or implied or "coco"
    if format not in FORMATS:
        raise IsaError(f"{format!r} is not a format. Name one of: {', '.join(FORMATS)}.")
    if not 0 <= val < 1:
        raise IsaError(f"{val!r} is no share for validation. Give one such as 0.2.")
    if format == "mp4" and images:
        raise IsaError("A video has the pictures in it already. Leave out --images.")
    if implied and (implied != format or images or val):
        raise IsaError(
            f"{path}: this is the name of one {implied} file, and the export is "
            f"{'a data set' if implied == format else format}. Name a folder or a .zip, "
            f"such as {path.with_suffix('')}."
        )
    return format


@dataclass(frozen=True)
class Exporter:
    workspace: Workspace
    progress: Progress
    images: bool
    reviewed_only: bool
    val: float
    force: bool = False

    def write(self, path: Path, format: str | None) -> Document:
        """Returns what was written."""
        format = choose_format(path, format, self.images, self.val)
        if format == "model":
            return self._write_model(path)
        labels = best_labels(self.workspace)
        subsets = self._subsets(labels, format)
        chosen = sorted(item for frames in subsets.values() for item in frames.items())
        written = Document(labels.classes, [picture for _, picture in chosen])
        if self._is_one_file(path, format):
            self._write_file(path, format, written, {key.clip for key, _ in chosen})
        else:
            with export_folder(self.workspace, path) as folder:
                self._fill(DataSet(folder, labels.classes, self.workspace.clips, subsets), format)
        self._warn_of_unlabelled(written)
        self._warn_of_changed()
        if format == "yolo" and (lost := sum(p.boxes.ignore.sum() for p in written.pictures)):
            self.progress.say(f"YOLO has no ignore regions, so {lost} were left out.")
        return written

    def check(self, path: Path, format: str | None) -> None:
        """Refuses what `write` would refuse for the path alone, before there are any labels."""
        format = choose_format(path, format, self.images, self.val)
        if self._is_one_file(path, format):
            self._check_file(path, format, len(self._exported_clips(format)))
        else:
            check_folder(self.workspace, path)
            self._exported_clips(format)

    def _warn_of_unlabelled(self, labels: Document) -> None:
        if bare := sum(picture.origin == "none" for picture in labels.pictures):
            self.progress.say(
                f"{bare} frame(s) are not labelled yet, so they are listed without boxes. Wait "
                "for the engine, or run isa auto, and export again."
            )

    def _warn_of_changed(self) -> None:
        """The labels are still those of the original, and must be had also if that is gone."""
        for clip in self.workspace.clips:
            if path := clip.changed_file():
                self.progress.say(f"These labels are not of the file as it is now. {changed(path)}")

    def _is_one_file(self, path: Path, format: str) -> bool:
        plain = not (self.images or self.val or path.suffix.lower() == ".zip")
        return path.suffix.lower() in _SUFFIXES or (format == "coco" and plain)

    def _exported_clips(self, format: str) -> list[Clip]:
        clips = [c for c in self.workspace.clips if c.tracked or format not in ("mot", "mp4")]
        if not clips:
            raise IsaError("Unrelated pictures have no tracks. Export as coco, yolo or voc.")
        return clips

    def _check_file(self, path: Path, format: str, clips: int) -> None:
        if format != "coco" and clips > 1:
            raise IsaError(
                f"{path}: one {format} file holds one clip, and there are {clips}. Name a "
                f"folder, such as {path.with_suffix('')}, with --format {format}."
            )
        check_file(self.workspace, path, "labels.json")

    def _write_model(self, path: Path) -> Document:
        if self.images or self.reviewed_only or self.val:
            raise IsaError("A model has no frames. Leave out --images, --reviewed-only and --val.")
        from isa_core.export.model import write_model  # torch is slow to import

        return Document(write_model(self.workspace, path, self.progress), [])

    def _subsets(self, labels: Document, format: str) -> dict[str, Frames]:
        clips, kept = self.workspace.clips, {clip.number for clip in self._exported_clips(format)}
        keys = (FrameKey(clip.number, index) for clip in clips for index in range(len(clip)))
        frames = dict(zip(keys, labels.pictures, strict=True))
        if untracked := [clip.source for clip in clips if clip.number not in kept]:
            self.progress.say(f"Left out, as they have no tracks: {', '.join(untracked)}.")
            frames = {key: picture for key, picture in frames.items() if key.clip in kept}
        if self.reviewed_only:
            frames = {key: picture for key, picture in frames.items() if picture.origin == "human"}
            if not frames:
                raise IsaError("No frame is reviewed yet. Leave out --reviewed-only.")
        if not self.val:
            return {UNSPLIT: frames}
        sides = split(clips, self.val)
        subsets: dict[str, Frames] = {
            side: {key: picture for key, picture in frames.items() if sides.get(key) == side}
            for side in ("train", "val")
        }
        train, val = map(len, subsets.values())
        if not train or not val:
            raise IsaError(
                f"The split leaves {train} frame(s) for training and {val} for validation. "
                "Choose another share, or export without a split."
            )
        self.progress.say(
            f"Split: {train} frames for training and {val} for validation. "
            f"{len(frames) - train - val} between them are left out."
        )
        return subsets

    def _write_file(self, path: Path, format: str, labels: Document, clips: set[int]) -> None:
        self._check_file(path, format, len(clips))
        clip = self.workspace.clips[min(clips)]
        if format == "mp4":
            from isa_core.export.overlay import write_overlay  # OpenCV is slow to import

            write_overlay(path, clip, labels, self.progress)
        elif format == "mot":
            write_lines(path, mot_writer.lines(labels, renumber=False))
        else:
            write_lines(path, coco.lines(labels) if format == "coco" else cvat_lines(clip, labels))

    def _fill(self, data: DataSet, format: str) -> None:
        if format == "mp4":
            from isa_core.export.overlay import write_overlay

            for within, clip, frames in data.by_clip():
                (data.folder / within).mkdir(exist_ok=True)
                video = data.folder / within / f"{clip.slug}.mp4"
                write_overlay(video, clip, data.document(frames), self.progress)
            return
        LAYOUTS[format](data)
        if self.images:
            for number, keys in groupby(sorted(data.pictures), lambda key: key.clip):
                self._save_pictures(
                    number, {k.position: data.folder / data.pictures[k] for k in keys}
                )

    def _save_pictures(self, number: int, paths: dict[int, Path]) -> None:
        """A source picture is copied as it is, unless a loader could see it otherwise."""
        from isa_core.media.pictures import is_plain

        clip = self.workspace.clips[number]
        stage = f"Saving the pictures of {clip.source}"
        for index, pixels in self.progress.track(clip.read(paths), stage, len(paths)):
            path, own = paths[index], clip.frames[index].file
            path.parent.mkdir(parents=True, exist_ok=True)
            if own and Path(own).suffix == path.suffix and is_plain(clip.path / own):
                shutil.copyfile(clip.path / own, path)
            else:
                save_picture(path, pixels)
