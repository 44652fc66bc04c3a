"""Where each format keeps its labels and its pictures in a data set's folder."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from exchange.document import Document, Picture
from exchange.formats import coco, cvat_writer, mot_writer, voc, yolo
from exchange.names import frame_token
from isa_core.media.clip import Clip, FrameKey

Frames = dict[FrameKey, Picture]
UNSPLIT = "default"
"""What CVAT and Datumaro call the one subset of a data set that is not split."""


@dataclass
class DataSet:
    folder: Path
    classes: list[str]
    clips: list[Clip]
    subsets: dict[str, Frames]
    pictures: dict[FrameKey, Path] = field(default_factory=dict)
    """Where each frame's picture belongs. A layout fills it in."""

    def document(self, frames: Frames) -> Document:
        return Document(self.classes, list(frames.values()))

    def write(self, name: str | PurePosixPath, text: str | Iterable[str]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as out:
            out.writelines([text] if isinstance(text, str) else text)

    def by_clip(self) -> Iterator[tuple[PurePosixPath, Clip, Frames]]:
        """With the subset's folder, which is none if there is no split."""
        for subset, frames in self.subsets.items():
            for number, keys in groupby(frames, lambda key: key.clip):
                within = PurePosixPath("" if subset == UNSPLIT else subset)
                yield within, self.clips[number], {key: frames[key] for key in keys}

    def flat_names(self) -> dict[FrameKey, PurePosixPath]:
        """For formats that pair files by name: in one folder, and different in their stems."""
        frames = {key: p for subset in self.subsets.values() for key, p in subset.items()}
        names = {key: PurePosixPath(PurePosixPath(p.file_name).name) for key, p in frames.items()}
        uses = Counter(name.stem.casefold() for name in names.values())
        for key, name in names.items():
            if uses[name.stem.casefold()] > 1 or not str(name).isprintable():
                token = frame_token(self.clips[key.clip].slug, key.position)
                names[key] = PurePosixPath(token + name.suffix)
        return names


def _coco(data: DataSet) -> None:
    (data.folder / "images").mkdir()  # Datumaro needs it even if it stays empty
    for subset, frames in data.subsets.items():
        data.write(f"annotations/instances_{subset}.json", coco.lines(data.document(frames)))
        data.pictures |= {k: Path("images", subset, p.file_name) for k, p in frames.items()}


def _yolo(data: DataSet) -> None:
    """Ultralytics insists on a `val`, so without a split that is the training set."""
    names, val = data.flat_names(), "val" if "val" in data.subsets else "train"
    data.write("data.yaml", yolo.data_yaml(data.classes, "images/train", f"images/{val}"))
    for subset, frames in data.subsets.items():
        side = "train" if subset == UNSPLIT else subset
        for key, picture in frames.items():
            data.write(f"labels/{side}/{names[key].stem}.txt", yolo.text(picture))
            data.pictures[key] = Path("images", side, names[key])


def _voc(data: DataSet) -> None:
    names, listing = data.flat_names(), Document(data.classes, [])
    data.write("dataset_meta.json", json.dumps({"labels": data.classes}))
    for subset, frames in data.subsets.items():
        data.write(f"ImageSets/Main/{subset}.txt", (f"{names[key].stem}\n" for key in frames))
        for key, picture in frames.items():
            named = replace(picture, file_name=str(names[key]))
            data.write(f"Annotations/{names[key].stem}.xml", voc.text(named, listing))
            data.pictures[key] = Path("JPEGImages", names[key])


def _mot(data: DataSet) -> None:
    """A sequence counts its own frames from 1, so `frames.txt` says which they are."""
    for within, clip, frames in data.by_clip():
        home, document = within / clip.slug, data.document(frames)
        data.write(home / "gt/gt.txt", mot_writer.lines(document))
        data.write(home / "gt/labels.txt", (f"{name}\n" for name in data.classes))
        data.write(
            home / "seqinfo.ini", mot_writer.seqinfo_text(clip.slug, document, clip.frame_rate())
        )
        data.write(home / "frames.txt", (f"{frame_token(clip.slug, k.position)}\n" for k in frames))
        data.pictures |= {k: Path(home, f"img1/{n:06d}.jpg") for n, k in enumerate(frames, 1)}


def _cvat(data: DataSet) -> None:
    for within, clip, frames in data.by_clip():
        home = within / clip.slug
        data.write(home / "annotations.xml", cvat_lines(clip, data.document(frames)))
        for key in frames:
            own = clip.frames[key.position].file
            name = f"frame_{key.position:06d}.png" if clip.tracked else str(own)
            data.pictures[key] = Path(home, "images", name)


def cvat_lines(clip: Clip, document: Document) -> Iterator[str]:
    """CVAT for video, or for images where they are unrelated and have no tracks."""
    if clip.tracked:
        return cvat_writer.video_lines(document, len(clip))
    bare = [replace(p, file_name=PurePosixPath(p.file_name).name) for p in document.pictures]
    return cvat_writer.images_lines(replace(document, pictures=bare))


LAYOUTS: dict[str, Callable[[DataSet], None]] = {
    "coco": _coco,
    "yolo": _yolo,
    "voc": _voc,
    "mot": _mot,
    "cvat": _cvat,
}
