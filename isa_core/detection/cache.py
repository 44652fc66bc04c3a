"""The feature cache: one file per frame, with all that later rounds need of its pixels."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError
from exchange.files import write_whole
from isa_core.detection.detector import STRIDES, Detector
from isa_core.media.clip import Clip, FrameKey

COLOUR_STRIDE = 4
PROJECTION = "projection.safetensors"

_FIRST = FrameKey(0, 0)


@dataclass(frozen=True)
class Scan:
    """One frame, as the pretrained detector saw it."""

    xyxy: Array
    """(n, 4) in source pixels."""
    probabilities: Array
    """(n, the detector's labels)."""
    maps: list[Array]
    """(rows, columns, channels) for each of `STRIDES`."""
    colours: Array
    """The picture at `COLOUR_STRIDE`, 8-bit RGB."""
    flow: Array
    """(rows, columns, 2) at `COLOUR_STRIDE`: source pixels moved since the frame before."""
    change: float
    """How much the picture has changed in a way that the flow does not explain."""
    size: tuple[int, int]
    """Width and height of the source frame."""
    offset: Array = field(default_factory=lambda: np.zeros(4))
    """What was added to source corners, where trackers work in a steadied view."""
    drift: Array = field(default_factory=lambda: np.zeros(2))
    """How much `offset` has grown since the frame before."""
    suggested: Boxes | None = None
    """Boxes from outside: imported proposals, or a tracker's. They are not part of the cache."""
    key: FrameKey = _FIRST

    @property
    def view(self) -> Array:
        """(4,) the corners of the picture."""
        return self.offset + np.array([0, 0, *self.size])

    def cells_per_pixel(self, grid: Array) -> Array:
        """(4,) factors from source corners to cells of `grid`, one of this scan's maps."""
        return np.tile(np.array(grid.shape[1::-1]) / self.size, 2)


def gist(deep_maps: Iterable[Array]) -> Array:
    """(channels,) what a picture is like as a whole, from all but its finest map."""
    return np.hstack([grid.mean((0, 1), dtype=np.float32) for grid in deep_maps])


@dataclass(frozen=True)
class Projection:
    """How one detector's features are cut down."""

    arrays: dict[str, Array]

    @classmethod
    def of(cls, bases: dict[str, Array], detector: Detector) -> "Projection":
        about = {"labels": json.dumps(detector.labels).encode(), "detector": detector.digest()}
        return cls(bases | {name: np.frombuffer(text, np.uint8) for name, text in about.items()})

    def suits(self, detector: Detector) -> bool:
        return bytes(self.arrays.get("detector", b"")) == detector.digest()


def read_projection(path: Path) -> Projection:
    return Projection(_read(path))


class FeatureCache:
    def __init__(self, root: Path, model: str, max_side: int) -> None:
        self.key = hashlib.sha256(f"{model} {max_side}".encode()).hexdigest()[:12]
        self.folder = root / f"scan-{self.key}"
        self._basis = self.folder / PROJECTION

    def has_projection(self) -> bool:
        return self._basis.exists()

    def put_projection(self, projection: Projection) -> None:
        self._write(self._basis, projection.arrays)

    def projection(self) -> Projection:
        return read_projection(self._basis)

    def has_basis_of(self, model: Path) -> bool:
        """Whether the heads in that folder were trained on features like these."""
        own, other = _read(self._basis), _read(model / PROJECTION)
        return all(np.array_equal(array, other[name]) for name, array in own.items())

    def labels(self) -> list[str]:
        """The detector's class names."""
        return json.loads(_read(self._basis, ["labels"])["labels"].tobytes())

    def missing(self, clip: Clip) -> list[int]:
        return [index for index in range(len(clip)) if not self._path(clip, index).exists()]

    def put(self, clip: Clip, index: int, scan: Scan) -> None:
        arrays = {f"map{stride}": grid for stride, grid in zip(STRIDES, scan.maps, strict=True)}
        arrays |= {"xyxy": scan.xyxy, "probabilities": scan.probabilities, "colours": scan.colours}
        arrays |= {"flow": scan.flow, "change": np.array([scan.change])}
        self._write(self._path(clip, index), arrays)

    def get(self, clip: Clip, index: int) -> Scan:
        arrays = _read(self._path(clip, index))
        maps = [arrays[f"map{stride}"] for stride in STRIDES]
        pixels = arrays["colours"], arrays["flow"], arrays["change"].item()
        size, key = clip.frames[index][:2], FrameKey(clip.number, index)
        return Scan(arrays["xyxy"], arrays["probabilities"], maps, *pixels, size, key=key)

    def gists(self, clip: Clip) -> Array:
        """(frames, channels) the `gist` of each picture."""
        names = [f"map{stride}" for stride in STRIDES[1:]]
        pictures = (_read(self._path(clip, index), names).values() for index in range(len(clip)))
        return np.array(list(map(gist, pictures)), np.float16)

    def mean_bytes(self, clips: Sequence[Clip]) -> float:
        return fmean(self._path(c, index).stat().st_size for c in clips for index in range(len(c)))

    def changes(self, clip: Clip) -> Array:
        """Every frame's `Scan.change`."""
        paths = (self._path(clip, index) for index in range(len(clip)))
        return np.concatenate([_read(path, ["change"])["change"] for path in paths])

    def thumbnail(self, clip: Clip, index: int) -> Array | None:
        """The frame at `COLOUR_STRIDE`, if it has been scanned."""
        path = self._path(clip, index)
        return _read(path, ["colours"])["colours"] if path.exists() else None

    def _path(self, clip: Clip, index: int) -> Path:
        return self.folder / clip.slug / f"{index:06d}.safetensors"

    def _write(self, path: Path, arrays: dict[str, Array]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, save({name: np.ascontiguousarray(a) for name, a in arrays.items()}))


def _read(path: Path, names: list[str] | None = None) -> dict[str, Array]:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in names or file.keys()}
    except SafetensorError as error:
        raise IsaError(
            f"{path}: this file is damaged. If it is in a session's cache/, delete it and run this "
            "again: the cache is rebuilt from the footage."
        ) from error
