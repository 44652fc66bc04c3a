"""Descriptors of objects, from crops of the full-resolution image that go through the backbone."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from exchange.boxes import Array
from isa_core.detection.cache import read_arrays, write_arrays
from isa_core.detection.features import FeatureSource
from isa_core.geometry import iou, to_cxcywh
from isa_core.media.clip import FrameKey
from isa_core.training.augmentation import GREY
from isa_core.training.params import CropParams


@dataclass(frozen=True)
class CropDescriptors:
    """Each is kept, and serves any later box in about the same place."""

    models: Path
    features: FeatureSource
    params: CropParams

    def of(self, key: FrameKey, xyxy: Array) -> Array:
        """(boxes, 2, channels) of the crop as it is, and the mean over its four quarter turns."""
        folder = self.models / f"crops-{self.features.fingerprint}"
        if not folder.exists():
            for outdated in self.models.glob("crops-*"):
                shutil.rmtree(outdated, ignore_errors=True)
        kept = read_arrays(path := folder / f"{key.clip}-{key.position}.safetensors")
        known = kept.get("xyxy", np.zeros((0, 4)))
        if len(new := xyxy[iou(xyxy, known).max(axis=1, initial=0) < self.params.same_iou]):
            added = {"xyxy": new, "descriptors": self._describe(key, new)}
            kept = {n: np.concatenate([kept.get(n, own[:0]), own]) for n, own in added.items()}
            write_arrays(path, kept)
        return kept["descriptors"][iou(xyxy, kept["xyxy"]).argmax(axis=1)].astype(np.float32)

    def _describe(self, key: FrameKey, xyxy: Array) -> Array:
        ((_, image),) = self.features.clips[key.clip].read([key.position])
        crops = [_crop(image, box, self.params) for box in to_cxcywh(xyxy)]
        turned = [np.rot90(crop, turns) for crop in crops for turns in range(4)]
        pooled = self.features.scanner.pooled(turned).reshape(len(crops), 4, -1)
        both = np.stack([pooled[:, 0], pooled.mean(axis=1)], axis=1)
        return (both / np.linalg.norm(both, axis=2, keepdims=True).clip(1e-6)).astype(np.float16)


def _crop(image: Array, box: Array, params: CropParams) -> Array:
    """A square around the box, which has a centre and a size."""
    side = max(2, round(params.margin * box[2:].max()))
    shift = np.column_stack([np.eye(2), (side / 2 - box[:2]).round()])
    square = cv2.warpAffine(image, shift, (side, side), borderValue=GREY)
    method = cv2.INTER_AREA if side > params.side else cv2.INTER_LINEAR
    return cv2.resize(square, (params.side, params.side), interpolation=method)
