"""Augmented views of key frames, which go through the backbone as images of their own.

A view is a window of a frame that is mirrored or turned, zoomed and recoloured. Its features do not
depend on the boxes, so they are made while a person is still correcting the frame.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures, read_arrays, write_arrays
from isa_core.detection.detector import STRIDES
from isa_core.detection.features import FeatureSource
from isa_core.detection.scan import resized
from isa_core.geometry import share_inside, to_cxcywh
from isa_core.media.clip import FrameKey, by_clip
from isa_core.progress import Progress
from isa_core.training.augmentation import GREY
from isa_core.training.model import Sample
from isa_core.training.params import ViewParams
from isa_core.training.probe import ClassProbe
from isa_core.training.view_files import FOLDERS, file_names, missing, with_views

_CELL = STRIDES[-1]
_MIRROR, _TURN = np.diag([-1.0, 1.0]), np.array([[0.0, -1.0], [1.0, 0.0]])


@dataclass(frozen=True)
class AugmentedViews:
    models: Path
    features: FeatureSource
    seed: int
    params: ViewParams

    def make(self, frames: Mapping[FrameKey, Boxes], progress: Progress) -> None:
        """Those that are missing, with windows around the given boxes. Any others are deleted."""
        self._keep_only(with_views(frames, self.params))
        due = missing(self.models, frames, self.params)
        turns = has_no_upright(Boxes.concat(frames.values()))
        for key, source in progress.track(self._images(due), "Augmenting", len(due)) if due else ():
            size = source.shape[1::-1]
            image = resized(source, self.features.resolution.working(size))
            scale = np.divide(image.shape[1::-1], size)
            objects = frames[key].objects
            objects = objects.but(xyxy=objects.xyxy * np.tile(scale, 2))
            for number, path in enumerate(self._paths(key)):
                rng = np.random.default_rng([self.seed, *key, number])
                view, matrix = self._render(image, objects, _orientation(number, turns, rng), rng)
                maps, scales = self.features.scanner.maps_of(view)
                arrays = {"matrix": matrix * [*scale, 1]}
                for stride, grid, unit in zip(STRIDES, maps, scales, strict=True):
                    arrays |= {f"map{stride}": grid, f"unit{stride}": unit}
                write_arrays(path, arrays)

    def samples(self, originals: Sequence[Sample]) -> list[Sample]:
        """The views of these frames that have been made so far, but for those in an orientation
        that makes one class look like another, as a mirror does to left and right hands."""
        by_orientation: dict[bytes, list[Sample]] = defaultdict(list)
        nothing = np.zeros((0, 4))
        for path, boxes in ((p, boxes) for f, boxes in originals for p in self._paths(f.key)):
            if arrays := read_arrays(path):
                maps, scales = ([arrays[f"{n}{s}"] for s in STRIDES] for n in ("map", "unit"))
                size, matrix = (_CELL * maps[-1].shape[1], _CELL * len(maps[-1])), arrays["matrix"]
                view = FrameFeatures(nothing, nothing, maps, nothing, nothing, 0, size, scales)
                moved = transformed(boxes, matrix, size, self.params.min_visible)
                by_orientation[np.sign(matrix[:, :2]).astype(int).tobytes()].append((view, moved))
            else:
                path.unlink(missing_ok=True)  # if it is damaged, it is then made again
        probe = ClassProbe.fit(originals, self.params.max_checked) if by_orientation else None
        kept = (own for own in by_orientation.values() if not (probe and probe.is_misled(own)))
        return [sample for own in kept for sample in own]

    def _render(
        self, image: Array, objects: Boxes, orientation: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The view, and the (2, 3) affine map from `image` to it. Each class is as likely to be
        in its middle."""
        params = self.params
        linear = orientation * params.max_zoom ** rng.uniform(-1, 1)
        own = np.flatnonzero(objects.label == rng.choice(np.unique(objects.label)))
        box = to_cxcywh(objects.xyxy[rng.choice(own)])
        extent = np.abs(linear) @ image.shape[1::-1]
        side = np.clip(params.context * box[2:].max(), *params.sides)
        canvas = _CELL * (np.minimum(extent, side) / _CELL).round().clip(2).astype(int)
        canvas = np.array(self.features.resolution.fixed_size or canvas)
        origin = np.minimum(0, linear @ image.shape[1::-1])
        corner = linear @ box[:2] - origin - canvas * rng.uniform(0.3, 0.7, 2)
        shift = -origin - corner.clip(np.minimum(0, extent - canvas), (extent - canvas).clip(0))
        # OpenCV counts from the centre of the first pixel, and boxes from its corner.
        in_pixels = np.column_stack([linear, shift + (linear.sum(axis=1) - 1) / 2])
        view = cv2.warpAffine(image, in_pixels, tuple(canvas), borderValue=GREY)
        gain = 1 + params.colour_jitter * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 3))
        tones = (np.arange(256)[:, None] - 128) * gain + 128
        tones += 128 * params.colour_jitter * rng.uniform(-1, 1)
        view = cv2.LUT(view, tones.clip(0, 255).astype(np.uint8)[:, None])
        return view, np.column_stack([linear, shift])

    def _images(self, keys: list[FrameKey]) -> Iterator[tuple[FrameKey, Array]]:
        for clip, positions in by_clip(dict.fromkeys(keys)).items():
            for position, source in self.features.clips[clip].read(positions):
                yield FrameKey(clip, position), source

    def _keep_only(self, keys: list[FrameKey]) -> None:
        for folder in set(self.models.glob(FOLDERS)) - {self._folder}:
            shutil.rmtree(folder)
        kept = {path for key in keys for path in self._paths(key)}
        for path in set(self._folder.glob("*")) - kept:
            path.unlink()

    @property
    def _folder(self) -> Path:
        return self.models / FOLDERS.replace("*", self.features.fingerprint)

    def _paths(self, key: FrameKey) -> list[Path]:
        return [self._folder / name for name in file_names(key, self.params)]


def has_no_upright(boxes: Boxes) -> bool:
    """Whether a quarter turn of these objects looks like more of the same: they are tall as often
    as wide, like cells under a microscope, and unlike people or cars."""
    objects = boxes.objects
    aspects = np.log(np.divide(*to_cxcywh(objects.xyxy)[:, 2:].T))
    classes = (aspects[objects.label == label] for label in np.unique(objects.label))
    either_way = sum(len(own) for own in classes if abs(own.mean()) < max(own.std(), 0.2))
    return 2 * either_way > len(objects)


def transformed(boxes: Boxes, matrix: Array, size: tuple[int, int], min_visible: float) -> Boxes:
    """Into a view of that `size`. An object that its edge cuts deeply is an ignore region."""
    corners = np.sort(boxes.xyxy.reshape(-1, 2, 2) @ matrix[:, :2].T + matrix[:, 2], axis=1)
    xyxy = corners.reshape(-1, 4)
    cut = share_inside(xyxy, np.array([[0, 0, *size]]))[:, 0] < min_visible
    return boxes.but(xyxy=xyxy, ignore=boxes.ignore | cut).clipped(*size)


def _orientation(number: int, turns: bool, rng: np.random.Generator) -> Array:
    """(2, 2) for a frame's view with that `number`."""
    if not turns:
        return np.linalg.matrix_power(_MIRROR, number + 1)
    mirror = np.linalg.matrix_power(_MIRROR, int(rng.integers(2)))
    return np.linalg.matrix_power(_TURN, number + 1) @ mirror
