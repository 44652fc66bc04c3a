"""The feature cache: one file per frame, with all that later rounds need of its pixels."""

import hashlib
import json
import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save
from zstandard import ZstdCompressionParameters, ZstdCompressor, ZstdError, decompress

from exchange.boxes import Array
from exchange.files import replacing
from isa_core.detection.detector import STRIDES, Detector
from isa_core.media.clip import Clip, FrameKey
from isa_core.settings import Settings
from isa_core.zones import Zone

COLOUR_STRIDE = 4
PROJECTION = "projection.safetensors"

_CHECKSUM = "checksum"
_COMPRESSION = ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6, write_checksum=1)
"""Features have no repeats to search for. The gain is all from entropy coding."""
_SUFFIX = ".zst"
_FIRST = FrameKey(0, 0)
_PLAIN = ("xyxy", "probabilities", "colours", "flow", "shift")


@dataclass(frozen=True)
class FrameFeatures:
    """The pretrained detector's output for one frame, and its motion."""

    xyxy: Array
    """(n, 4) in source pixels."""
    probabilities: Array
    """(n, the detector's labels)."""
    maps: list[Array]
    """(rows, columns, channels) for each of `STRIDES`, to be multiplied by `scales`."""
    colours: Array
    """The image at `COLOUR_STRIDE`, 8-bit RGB."""
    flow: Array
    """(rows, columns, 2) at `COLOUR_STRIDE`: source pixels moved since the frame before."""
    change: float
    """The mean colour difference from the frame before after warping, in 8-bit levels."""
    size: tuple[int, int]
    """Width and height of the source frame."""
    scales: list[Array] = field(default_factory=lambda: [np.ones(1, np.float32)] * len(STRIDES))
    """(channels,) for each map, since the maps are 8-bit."""
    shift: Array = field(default_factory=lambda: np.zeros(2))
    """Source pixels that the view as a whole has moved since the frame before."""
    key: FrameKey = _FIRST
    zones: tuple[Zone, ...] = ()
    """Of its clip. It has none of the detector's boxes that are in them."""

    def cells_per_pixel(self, grid: Array) -> Array:
        """(4,) factors from source corners to cells of `grid`, one of this frame's maps."""
        return np.tile(np.array(grid.shape[1::-1]) / self.size, 2)

    def embedding(self) -> Array:
        """(channels,) the global average of all but the finest map."""
        deep = zip(self.maps[1:], self.scales[1:], strict=True)
        return np.hstack([grid.mean((0, 1), dtype=np.float32) * scale for grid, scale in deep])


@dataclass(frozen=True)
class Projection:
    """A detector's PCA bases, and what is needed of the detector without loading it."""

    arrays: dict[str, Array]

    @classmethod
    def of(cls, bases: dict[str, Array], detector: Detector) -> "Projection":
        about = {"labels": json.dumps(detector.labels).encode(), "detector": detector.digest()}
        texts = {name: np.frombuffer(text, np.uint8) for name, text in about.items()}
        return cls(bases | texts | {"fixed_size": np.array(detector.fixed_size or (0, 0))})

    @property
    def labels(self) -> list[str]:
        return json.loads(self.arrays["labels"].tobytes())

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        width, height = self.arrays["fixed_size"].tolist()
        return (width, height) if width else None

    def suits(self, detector: Detector) -> bool:
        return bytes(self.arrays["detector"]) == detector.digest()

    def equals(self, other: "Projection") -> bool:
        return all(np.array_equal(own, other.arrays[name]) for name, own in self.arrays.items())


def read_projection(folder: Path) -> Projection | None:
    """None if it is missing or damaged."""
    arrays = read_arrays(folder / PROJECTION)
    return Projection(arrays) if arrays else None


class FeatureCache:
    """A file that is damaged reads as one that is missing. One that cannot be read is an error."""

    def __init__(self, root: Path, settings: Settings) -> None:
        view = f"{settings.model} {settings.max_side} {settings.tiles}"
        self.key = hashlib.sha256(view.encode()).hexdigest()[:12]
        self.folder = root / f"scan-{self.key}"

    def begin(self, projection: Projection) -> None:
        """Deletes all cached features, which are only valid with their own projection."""
        for folder in self.folder.parent.glob("scan-*"):
            shutil.rmtree(folder)
        write_arrays(self.folder / PROJECTION, projection.arrays)

    def held(self, clip: Clip) -> Array:
        """(frames,) the bytes of each one's file, or 0.

        Deletes partial files from a crash, and the uncompressed ones of release 0.1.0.
        """
        sizes = np.zeros(len(clip), np.int64)
        with suppress(FileNotFoundError):
            for entry in os.scandir(self.folder / clip.slug):
                number = entry.name.removesuffix(_SUFFIX)
                if number.isdecimal():
                    sizes[int(number) : int(number) + 1] = entry.stat().st_size
                elif entry.name.endswith((_SUFFIX, ".safetensors")):
                    Path(entry).unlink(missing_ok=True)
        return sizes

    def put(self, clip: Clip, frame: FrameFeatures) -> int:
        """Returns the file's size."""
        arrays = {name: getattr(frame, name) for name in _PLAIN}
        for stride, grid, scale in zip(STRIDES, frame.maps, frame.scales, strict=True):
            arrays |= {f"map{stride}": grid, f"unit{stride}": scale}
        arrays["change"] = np.array([frame.change])
        content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        (path := self._path(clip, frame.key.position)).parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=False) as draft:
            return draft.write_bytes(
                ZstdCompressor(compression_params=_COMPRESSION).compress(content)
            )

    def get(self, clip: Clip, index: int) -> FrameFeatures | None:
        if not (arrays := self._read(clip, index)):
            return None
        return FrameFeatures(
            maps=[arrays[f"map{stride}"] for stride in STRIDES],
            scales=[arrays[f"unit{stride}"] for stride in STRIDES],
            change=arrays["change"].item(),
            size=clip.frames[index][:2],
            key=FrameKey(clip.number, index),
            zones=(),
            **{name: arrays[name] for name in _PLAIN},
        )

    def has(self, clip: Clip, index: int) -> bool:
        return self._path(clip, index).exists()

    def drop(self, clip: Clip, index: int) -> None:
        self._path(clip, index).unlink(missing_ok=True)

    def thumbnail(self, clip: Clip, index: int) -> Array | None:
        """The frame at `COLOUR_STRIDE`, if the cache has it."""
        return self._read(clip, index).get("colours")

    def _read(self, clip: Clip, index: int) -> dict[str, Array]:
        try:
            return load(decompress(self._path(clip, index).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ZstdError):
            return {}

    def _path(self, clip: Clip, index: int) -> Path:
        return self.folder.joinpath(clip.slug, f"{index:06d}{_SUFFIX}")


def write_arrays(path: Path, arrays: dict[str, Array]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(arrays | {_CHECKSUM: np.array([_checksum(arrays)])}))


def read_arrays(path: Path) -> dict[str, Array]:
    """Empty if the file is missing or damaged."""
    try:  # safetensors itself reports any file that it cannot open as missing
        arrays = load(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, SafetensorError):
        return {}
    return arrays if np.array_equal(arrays.pop(_CHECKSUM, []), [_checksum(arrays)]) else {}


def _checksum(arrays: dict[str, Array]) -> int:
    return sum(zlib.crc32(array.data, zlib.crc32(name.encode())) for name, array in arrays.items())
