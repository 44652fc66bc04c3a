"""Where each format keeps its labels and its images in a data set's folder."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from exchange.document import Document, ImageLabels
from exchange.formats import coco, cvat_writer, mot_writer, voc, yolo
from isa_core.media.clip import Clip, FrameKey

Frames = dict[FrameKey, ImageLabels]
Names = dict[FrameKey, PurePosixPath]
UNSPLIT = "default"
"""What CVAT and Datumaro call the one subset of a data set that is not split."""
YOLO_IMAGES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
"""Extensions that Ultralytics reads, in old releases too."""
_USUAL_IMAGES = (*YOLO_IMAGES, ".pgm", ".ppm")


@dataclass
class DataSet:
    folder: Path
    classes: list[str]
    clips: list[Clip]
    subsets: dict[str, Frames]
    with_images: bool
    image_paths: dict[FrameKey, Path] = field(default_factory=dict)
    """Where each frame's image belongs. A layout fills it in."""

    def document(self, frames: Frames) -> Document:
        return Document(self.classes, list(frames.values()))

    def image_name(self, name: str) -> str:
        """An image of a kind that few programs read or write, such as HEIC, is saved as PNG."""
        usual = PurePosixPath(name).suffix.lower() in _USUAL_IMAGES
        return name if usual or not self.with_images else f"{name}.png"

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

    def names(self, folders: bool) -> Names:
        """For formats that pair files by name. `frames.txt` maps new names to the originals."""
        names, renamed = _pairing_names(self.clips, folders), []
        for frames in self.subsets.values():
            for key in frames:
                clip, name = self.clips[key.clip], names[key]
                if (own := clip.frames[key.position].file) and own != name.name:
                    source = json.dumps(f"{clip.source}/{own}", ensure_ascii=False)
                    renamed.append(f"{name.with_suffix('')}\t{source}\n")
        if renamed:
            self.write("frames.txt", renamed)
        return names


def _coco(data: DataSet) -> None:
    (data.folder / "images").mkdir()  # Datumaro needs it even if it stays empty
    for subset, own in data.subsets.items():
        frames = {k: replace(p, file_name=data.image_name(p.file_name)) for k, p in own.items()}
        data.write(f"annotations/instances_{subset}.json", coco.lines(data.document(frames)))
        data.image_paths |= {k: Path("images", subset, p.file_name) for k, p in frames.items()}


def _yolo(data: DataSet) -> None:
    """Ultralytics insists on a `val`, so without a split that is the training set."""
    names, val = data.names(folders=True), "val" if "val" in data.subsets else "train"
    data.write("data.yaml", yolo.data_yaml(data.classes, "images/train", f"images/{val}"))
    for subset, frames in data.subsets.items():
        side = "train" if subset == UNSPLIT else subset
        for key, image in frames.items():
            name = names[key]
            data.write(f"labels/{side}/{name.with_suffix('.txt')}", yolo.text(image))
            readable = name if name.suffix.lower() in YOLO_IMAGES else name.with_suffix(".png")
            data.image_paths[key] = Path("images", side, readable)


def _voc(data: DataSet) -> None:
    names, listing = data.names(folders=False), Document(data.classes, [])
    data.write("dataset_meta.json", json.dumps({"labels": data.classes}))
    for subset, frames in data.subsets.items():
        data.write(f"ImageSets/Main/{subset}.txt", (f"{names[key].stem}\n" for key in frames))
        for key, image in frames.items():
            name = names[key].stem + PurePosixPath(data.image_name(str(names[key]))).suffix
            named = replace(image, file_name=name)
            data.write(f"Annotations/{names[key].stem}.xml", voc.text(named, listing))
            data.image_paths[key] = Path("JPEGImages", name)


def _mot(data: DataSet) -> None:
    """A sequence counts its own frames from 1, so `frames.txt` says which they are."""
    for within, clip, frames in data.by_clip():
        home, document = within / clip.slug, data.document(frames)
        data.write(home / "gt/gt.txt", mot_writer.lines(document))
        data.write(home / "gt/labels.txt", (f"{name}\n" for name in data.classes))
        info = mot_writer.seqinfo_text(clip.slug, document, clip.frame_rate())
        data.write(home / "seqinfo.ini", info)
        data.write(home / "frames.txt", (f"{clip.token(k.position)}\n" for k in frames))
        data.image_paths |= {k: Path(home, f"img1/{n:06d}.jpg") for n, k in enumerate(frames, 1)}


def _cvat(data: DataSet) -> None:
    for within, clip, frames in data.by_clip():
        home, document = within / clip.slug, data.document(frames)
        data.write(home / "annotations.xml", cvat_lines(clip, document, data.image_name))
        for key, name in zip(frames, _cvat_names(clip, document), strict=True):
            data.image_paths[key] = Path(home, "images", data.image_name(name))


def cvat_lines(clip: Clip, document: Document, rename: Callable[[str], str] = str) -> Iterator[str]:
    """CVAT for video has one size, and cannot leave a frame out. CVAT for images lists each."""
    if _is_video(clip, document):
        return cvat_writer.video_lines(document, len(clip))
    names = zip(document.pictures, _cvat_names(clip, document), strict=True)
    named = [replace(image, file_name=rename(name)) for image, name in names]
    return cvat_writer.images_lines(replace(document, pictures=named))


def _is_video(clip: Clip, document: Document) -> bool:
    one_size = len({frame[:2] for frame in clip.frames}) == 1
    return clip.tracked and one_size and not clip.span and len(document.pictures) == len(clip)


def _cvat_names(clip: Clip, document: Document) -> list[str]:
    numbered = _is_video(clip, document)
    return [
        (None if numbered else clip.frames[clip.indices.index(at)].file) or f"frame_{at:06d}.png"
        for at in (image.frame_index or 0 for image in document.pictures)
    ]


LAYOUTS: dict[str, Callable[[DataSet], None]] = {
    "coco": _coco,
    "yolo": _yolo,
    "voc": _voc,
    "mot": _mot,
    "cvat": _cvat,
}


def _pairing_names(clips: Sequence[Clip], folders: bool) -> Names:
    """Unique stems for all frames, exported or not, so that no label pairs with a wrong image.

    An image keeps its name. With `folders`, it is under that of its source if two sources share
    a name. Where names are still alike but for their extensions, they are the frames' tokens.
    """
    tokens: Names = {}
    names: Names = {}
    for clip in clips:
        for position, frame in enumerate(clip.frames):
            key, own = FrameKey(clip.number, position), PurePosixPath(frame.file or "frame.jpg")
            names[key] = tokens[key] = PurePosixPath(clip.token(position) + own.suffix)
            if frame.file and frame.file.isprintable():
                names[key] = own
    owners = Counter(stem for stem, _ in {(_stem(name), key.clip) for key, name in names.items()})
    if folders and max(owners.values()) > 1:
        folders_by_clip = list(map(_folder, clips))
        names = {key: folders_by_clip[key.clip] / name for key, name in names.items()}
    while True:  # a token may be another image's own name
        uses = Counter(map(_stem, names.values()))
        alike = [k for k, name in names.items() if uses[_stem(name)] > 1 and name != tokens[k]]
        if not alike:
            return names
        names |= {key: tokens[key] for key in alike}


def _stem(name: PurePosixPath) -> str:
    """As file systems that ignore case and Unicode form see it."""
    return unicodedata.normalize("NFC", str(name).removesuffix(name.suffix)).casefold()


def _folder(clip: Clip) -> PurePosixPath:
    """Ultralytics finds a label by replacing the last `images` in a path, and sees nothing in
    hidden folders."""
    parts = PurePosixPath(clip.source.lstrip("/") if clip.is_folder else "").parts
    return PurePosixPath(*(f"_{p}" if p == "images" or p.startswith(".") else p for p in parts))
