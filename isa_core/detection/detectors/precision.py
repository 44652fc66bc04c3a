"""Mixed precision, for single modules only: box coordinates need float32."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from isa_core.devices import quick_precision


def half_precision(device: torch.device) -> torch.dtype:
    """float32 where the device gains nothing from less."""
    if device.type != "cuda":
        return quick_precision(device)
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def run_in_half(part: nn.Module, device: torch.device) -> None:
    """It still outputs float32."""
    forward, half = part.forward, half_precision(device)

    def autocast_forward(*inputs: Any, **options: Any) -> Any:
        with torch.autocast(device.type, half):
            return _as_float(forward(*inputs, **options))

    if half is not torch.float32:
        part.forward = autocast_forward


def run_in_full(part: nn.Module) -> bool:
    """Undoes `run_in_half`. False if there was nothing to undo."""
    return vars(part).pop("forward", None) is not None


def _as_float(output: Any) -> Any:
    if isinstance(output, Tensor):
        return output.float() if output.is_floating_point() else output
    if isinstance(output, Mapping):
        parts = {name: _as_float(part) for name, part in output.items()}
        return type(output)(**parts) if dataclasses.is_dataclass(output) else parts
    return type(output)(map(_as_float, output)) if isinstance(output, tuple | list) else output
