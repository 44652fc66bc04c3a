"""SAM 2.1, which follows boxed objects through a run of frames by their masks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import cv2
import numpy as np
import torch
from transformers import Sam2VideoInferenceSession, Sam2VideoModel

from exchange.boxes import Array
from isa_core.detection.detector import NotFinite, check_finite
from isa_core.detection.detectors.download import fetch
from isa_core.detection.detectors.huggingface import load_pretrained
from isa_core.detection.detectors.precision import half_precision
from isa_core.faults import file_faults
from isa_core.progress import Progress

_REMEDY = (
    "Set `tracker_model` to a SAM 2 checkpoint for transformers, such as "
    'facebook/sam2.1-hiera-tiny, or `tracker` to "features".'
)
_MEAN, _SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_CORNER_PROMPTS = [[[2, 3]]]
_SPECK = 0.1
"""A piece of a mask under this share of the largest is not part of the object."""


class Sam2:
    def __init__(self, model: str, device: torch.device, progress: Progress) -> None:
        folder = fetch(model, ["config.json", "model.safetensors"], progress, _REMEDY)
        with file_faults(
            lambda cause: f"{model}: cannot be used as a tracker ({cause}). {_REMEDY}"
        ):
            self._model = load_pretrained(Sam2VideoModel, folder).eval().to(device)
        self._name = model
        self._device, self._side = device, self._model.config.image_size

    def follow(self, images: Iterable[Array], xyxy: Array) -> Iterator[Array]:
        """For each image, (n, 4) around the masks of the objects that `xyxy` boxes in the first.
        All are shares of the image's sides. An object that is not seen is NaN."""
        images, done = list(images), 0
        for precision in dict.fromkeys([half_precision(self._device), torch.float32]):
            with suppress(NotFinite):  # half precision may overflow
                for masks in islice(self._masks(images, xyxy, precision), done, None):
                    done += 1
                    yield np.array([box_around(mask, self._side) for mask in masks])
                return
        raise NotFinite(f"{self._name}: the tracker's output", _REMEDY)

    def _masks(self, images: list[Array], xyxy: Array, precision: torch.dtype) -> Iterator[Array]:
        session = Sam2VideoInferenceSession(
            None, self._side, self._side, self._device, self._device, self._device, precision
        )
        for number, box in enumerate(xyxy):
            corners = torch.from_numpy(box * self._side).float().view(1, 1, 2, 2)
            prompt = {"point_coords": corners, "point_labels": torch.tensor(_CORNER_PROMPTS).int()}
            session.add_point_inputs(session.obj_id_to_idx(number), 0, prompt)
        session.obj_with_new_inputs = list(range(len(xyxy)))
        for image in images:
            square = cv2.resize(image, (self._side, self._side), interpolation=cv2.INTER_AREA)
            frame = torch.from_numpy((square - _MEAN) / _SPREAD).permute(2, 0, 1)
            quick = torch.autocast(
                self._device.type, precision, enabled=precision is not torch.float32
            )
            with torch.inference_mode(), quick:
                output = self._model(session, frame=frame)
            check_finite([output.pred_masks, output.object_score_logits])
            yield output.pred_masks[:, 0].float().cpu().numpy()


def box_around(logits: Array, side: int) -> Array:
    """(4,) as shares. The logits are enlarged first, which places an edge between their cells."""
    mask = (cv2.resize(logits, (side, side)) > 0).astype(np.uint8)
    pieces = cv2.connectedComponentsWithStats(mask)[2][1:]
    if not len(pieces):
        return np.full(4, np.nan)
    pieces = pieces[pieces[:, 4] >= _SPECK * pieces[:, 4].max()]
    return np.r_[pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)] / side
