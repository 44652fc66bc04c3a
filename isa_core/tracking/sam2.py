"""SAM 2.1 as a tracker: it is prompted with boxes, and its masks are boxed again."""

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
from isa_core.tracking import Tracker, TrackerSteps
from isa_core.tracking.params import DEFAULTS, Sam2Params, TrackingParams

_REMEDY = (
    "Set `tracker_model` to a SAM 2 checkpoint for transformers, such as "
    'facebook/sam2.1-hiera-tiny, or `tracker` to "features".'
)
_MEAN, _STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_CORNER_PROMPTS = [[[2, 3]]]


class Sam2(Tracker[Array]):
    """It reads RGB images, and searches the whole of each, so it ignores corrected boxes."""

    def __init__(
        self, name: str, device: torch.device, progress: Progress, params: TrackingParams = DEFAULTS
    ) -> None:
        folder = fetch(name, ["config.json", "model.safetensors"], progress, _REMEDY)
        with file_faults(lambda cause: f"{name}: cannot be used as a tracker ({cause}). {_REMEDY}"):
            self._model = load_pretrained(Sam2VideoModel, folder).eval().to(device)
        self._name, self._params = name, params.sam2
        self._device, self._side = device, self._model.config.image_size

    def follow(self, frames: Iterable[Array], xyxy: Array) -> TrackerSteps:
        images, done = list(frames), 0
        size = np.tile(images[0].shape[1::-1], 2)
        for dtype in dict.fromkeys([half_precision(self._device), torch.float32]):
            with suppress(NotFinite):  # half precision may overflow
                for masks, scores in islice(self._segment(images, xyxy / size, dtype), done, None):
                    done += 1
                    yield size * [mask_box(m, self._side, self._params) for m in masks], scores
                return
        raise NotFinite(f"{self._name}: the tracker's output", _REMEDY)

    def _segment(
        self, images: list[Array], xyxy: Array, dtype: torch.dtype
    ) -> Iterator[list[Array]]:
        """Each image's mask logits and object scores. `xyxy` is in shares of the image's sides."""
        session = Sam2VideoInferenceSession(
            None, self._side, self._side, self._device, self._device, self._device, dtype
        )
        for number, box in enumerate(xyxy):
            corners = torch.from_numpy(box * self._side).float().view(1, 1, 2, 2)
            prompt = {"point_coords": corners, "point_labels": torch.tensor(_CORNER_PROMPTS).int()}
            session.add_point_inputs(session.obj_id_to_idx(number), 0, prompt)
        session.obj_with_new_inputs = list(range(len(xyxy)))
        for image in images:
            square = cv2.resize(image, (self._side, self._side), interpolation=cv2.INTER_AREA)
            frame = torch.from_numpy((square - _MEAN) / _STD).permute(2, 0, 1)
            autocast = torch.autocast(self._device.type, dtype, enabled=dtype is not torch.float32)
            with torch.inference_mode(), autocast:
                output = self._model(session, frame=frame)
            check_finite([output.pred_masks, output.object_score_logits])
            masks, scores = output.pred_masks[:, 0], output.object_score_logits.flatten().sigmoid()
            yield [part.float().cpu().numpy() for part in (masks, scores)]


def mask_box(logits: Array, side: int, params: Sam2Params) -> Array:
    """(4,) in shares of the sides. The logits are upsampled first, for edges finer than a cell."""
    mask = (cv2.resize(logits, (side, side)) > 0).astype(np.uint8)
    parts = cv2.connectedComponentsWithStats(mask)[2][1:]
    if not len(parts):
        return np.full(4, np.nan)
    parts = parts[parts[:, 4] >= params.min_component * parts[:, 4].max()]
    return np.r_[parts[:, :2].min(axis=0), (parts[:, :2] + parts[:, 2:4]).max(axis=0)] / side
