"""A transformers detection checkpoint behind the `Detector` protocol."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.detection.detector import STRIDES, Look
from isa_core.geometry import to_xyxy

_PROBE_SIDE = 320


class PretrainedDetector:
    def __init__(self, folder: Path, name: str, device: torch.device) -> None:
        self._device = device
        self._features: dict[int, Tensor] = {}
        try:
            self._load(folder)
            taps = _find_taps(self._model, device)
        except Exception as error:  # a foreign checkpoint can fail in any way at all
            cause = str(error).strip().partition("\n")[0]
            raise IsaError(
                f"{name}: cannot be used as a detector ({cause}). Choose an object detection "
                "checkpoint with a convolutional backbone, such as facebook/detr-resnet-50."
            ) from error
        for stride, module in taps.items():
            module.register_forward_hook(partial(self._keep, stride))

    @property
    def labels(self) -> list[str]:
        names = self._model.config.id2label
        return [str(names.get(label, "")) for label in range(len(names))]

    @torch.inference_mode()
    def look(self, picture: Array) -> Look:
        # Permuting without a copy leaves the pixels channels-last, like the weights.
        pixels = torch.from_numpy(picture).to(self._device)[None].permute(0, 3, 1, 2).float()
        output = self._model(pixel_values=(pixels - self._mean) / self._spread)
        logits = output.logits[0]
        has_no_object_class = logits.shape[-1] == len(self._model.config.id2label) + 1
        probabilities = logits.softmax(-1)[:, :-1] if has_no_object_class else logits.sigmoid()
        return Look(
            to_xyxy(output.pred_boxes[0].cpu().numpy()),
            probabilities.cpu().numpy(),
            [self._features.pop(stride) for stride in STRIDES],
        )

    def _load(self, folder: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        safely = {"local_files_only": True, "trust_remote_code": False}
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **safely
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
        unit = 1 / processor.rescale_factor if processor.do_rescale else 1.0
        normal = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        self._mean, self._spread = (
            torch.tensor(np.multiply(value, unit).reshape(1, -1, 1, 1)).float().to(self._device)
            for value in normal
        )

    def _keep(self, stride: int, _module: nn.Module, _inputs: Any, output: Tensor) -> None:
        self._features[stride] = output[0]


@torch.inference_mode()
def _find_taps(model: nn.Module, device: torch.device) -> dict[int, nn.Module]:
    """For each stride, the outermost backbone module whose output is a map at that stride."""
    found: dict[int, tuple[int, nn.Module]] = {}

    def note(depth: int, module: nn.Module, _inputs: Any, output: Any) -> None:
        for stride in STRIDES:
            fits = isinstance(output, Tensor) and output.shape[2:] == (_PROBE_SIDE // stride,) * 2
            if fits and (stride not in found or depth <= found[stride][0]):
                found[stride] = depth, module

    hooks = [
        module.register_forward_hook(partial(note, name.count(".")))
        for name, module in model.named_modules()
        if "backbone" in name and "position" not in name
    ]
    model(pixel_values=torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE, device=device))
    for hook in hooks:
        hook.remove()
    if len(found) < len(STRIDES):
        raise ValueError(f"its backbone has no feature maps at strides {STRIDES}")
    return {stride: module for stride, (_, module) in found.items()}
