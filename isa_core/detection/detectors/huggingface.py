"""Detection checkpoints of the transformers library."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert
from transformers.models.auto import modeling_auto

from exchange.boxes import Boxes
from isa_core.detection.detector import STRIDES, check_finite
from isa_core.detection.detectors.base import BatchOutput, FeatureHook, Network, with_rows
from isa_core.geometry import to_cxcywh

_OFFLINE_NO_CODE = {"local_files_only": True, "trust_remote_code": False}
_SOFTMAX = ("detr", "table-transformer", "yolos")
"""These score an extra class for "no object". The others give each class a sigmoid of its own."""


def load_pretrained(kind: Any, folder: Path) -> Any:
    """A model of the transformers class `kind`, with every weight from its safetensors."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = kind.from_pretrained(
        folder,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        use_kernels=False,  # they are code from the hub
        **_OFFLINE_NO_CODE,
    )
    if report["missing_keys"]:
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return model


class HubDetector(Network):
    def __init__(self, module: Any, processor: Any, device: torch.device) -> None:
        names = module.config.id2label
        super().__init__(module, [str(names.get(n, "")) for n in range(len(names))], device)
        self._processor, self._softmax = processor, module.config.model_type in _SOFTMAX
        if not self._softmax:
            self.decision_threshold = 0.5
        if processor.do_resize and processor.size.get("height"):
            self.fixed_size = processor.size["width"], processor.size["height"]
        unit = 1 / processor.rescale_factor if processor.do_rescale else 1.0
        normal = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        self._mean, self._std = (
            torch.tensor(np.multiply(value, unit).reshape(1, -1, 1, 1)).float().to(device)
            for value in normal
        )

    @staticmethod
    def load(folder: Path, device: torch.device) -> "HubDetector":
        kind = transformers.AutoConfig.from_pretrained(folder, **_OFFLINE_NO_CODE).model_type
        if kind in modeling_auto.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES:
            raise ValueError(f"a model of type {kind} needs text prompts, and has no classes")
        if kind not in modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
            raise ValueError(f"a model of type {kind} does not detect objects")
        model = load_pretrained(transformers.AutoModelForObjectDetection, folder)
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **_OFFLINE_NO_CODE)
        return (_Yolos if kind == "yolos" else HubDetector)(model, processor, device)

    @property
    def heavy_part(self) -> nn.Module:
        """DETR's transformer holds no box coordinates. Those of its successors do."""
        return self.module.model if self.module.config.model_type == "detr" else self.backbone

    @property
    def capacity(self) -> int:
        config = self.module.config
        if getattr(config, "two_stage", False):
            return config.two_stage_num_proposals
        return getattr(config, "num_detection_tokens", None) or config.num_queries

    def loss(self, pixels: Tensor, objects: Sequence[Boxes]) -> Tensor:
        size = np.tile([pixels.shape[3], pixels.shape[2]], 2)
        targets = [
            {
                "class_labels": torch.from_numpy(boxes.label).to(self.device),
                "boxes": torch.from_numpy(to_cxcywh(boxes.xyxy / size)).float().to(self.device),
            }
            for boxes in objects
        ]
        return self._run(pixels, labels=targets).loss

    def save(self, folder: Path) -> None:
        self.module.save_pretrained(folder)
        self._processor.save_pretrained(folder)

    def _run(self, pixels: Tensor, **more: Any) -> Any:
        if self.fixed_size and pixels.shape[2:] != self.fixed_size[::-1]:
            pixels = F.interpolate(pixels, self.fixed_size[::-1], mode="bilinear")
        return self.module(pixel_values=(pixels - self._mean) / self._std, **more)

    def _detect(self, pixels: Tensor) -> BatchOutput:
        output = self._run(pixels)
        if getattr(output, "pred_boxes", None) is None:
            raise ValueError("it outputs no boxes")
        check_finite([output.logits])  # a sigmoid would make an infinite one 0 or 1
        scores = output.logits.softmax(-1) if self._softmax else output.logits.sigmoid()
        corners = box_convert(output.pred_boxes, "cxcywh", "xyxy")
        return corners.cpu(), scores[..., : len(self.labels)].cpu()

    def _blank(self, labels: Sequence[str]) -> Self:
        config = copy.deepcopy(self.module.config)
        config.id2label = dict(enumerate(labels))
        config.label2id = {name: number for number, name in enumerate(labels)}
        return type(self)(type(self.module)(config), self._processor, self.device)

    def _widen(self, weights: Tensor, added: int) -> Tensor:
        return with_rows(weights, len(self.labels), added)  # a "no object" row stays the last


class _Yolos(HubDetector):
    """It has no backbone, only a transformer over the patches and its detection tokens."""

    @property
    def backbone(self) -> nn.Module:
        return self.module.vit.encoder

    def _find_hooks(self) -> list[FeatureHook]:
        shape: list[int] = []
        grid = nn.Identity()

        def note_shape(_module: nn.Module, _inputs: Any, patches: Tensor) -> None:
            shape[:] = patches.shape[2:]

        def lay_out(_module: nn.Module, _inputs: Any, tokens: Tensor) -> None:
            grid(tokens[:, 1 : 1 + shape[0] * shape[1]].mT.unflatten(2, shape))

        self.module.vit.embeddings.patch_embeddings.projection.register_forward_hook(note_shape)
        self.module.vit.layernorm.register_forward_hook(lay_out)
        return [FeatureHook(grid, 0)] * len(STRIDES)
