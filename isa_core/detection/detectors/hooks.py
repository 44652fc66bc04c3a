"""Getting feature maps out of any backbone."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from isa_core.detection.detector import STRIDES

_MIN_STRIDE, _MAX_STRIDE = 4, 64


class FeatureHook(NamedTuple):
    module: nn.Module
    number: int
    """Of the map, among those in the module's output."""


def find_hooks(
    backbone: nn.Module, run: Callable[[], object], height: int, width: int
) -> list[FeatureHook]:
    """For each of `STRIDES`, the outermost module that outputs a map at the nearest stride.

    `run` passes an image of this size through the backbone.
    """
    found: dict[int, tuple[tuple[bool, int], FeatureHook]] = {}

    def note(depth: int, module: nn.Module, _inputs: Any, output: Any) -> None:
        rank = not isinstance(output, Tensor), depth
        for number, grid in enumerate(_maps(output)):
            stride = round(height / grid.shape[2])
            is_map = len(grid) == 1 and stride == round(width / grid.shape[3])
            is_best = stride not in found or rank <= found[stride][0]
            if is_map and is_best and _MIN_STRIDE <= stride <= _MAX_STRIDE:
                found[stride] = rank, FeatureHook(module, number)

    with ExitStack() as handles:
        for name, module in backbone.named_modules(prefix="backbone"):
            if "position" not in name:
                handles.enter_context(module.register_forward_hook(partial(note, name.count("."))))
        run()
    if not found:
        raise ValueError("its backbone outputs no feature maps")
    # In a tie the coarser map wins, as it comes from deeper layers.
    nearest = (min(found, key=lambda s: (abs(math.log2(s / own)), -s)) for own in STRIDES)
    return [found[stride][1] for stride in nearest]


@contextmanager
def recording(hooks: list[FeatureHook], height: int, width: int) -> Iterator[list[Tensor]]:
    """On exit, the list is filled with the maps of the forward pass, resized to `STRIDES`."""
    maps: dict[int, Tensor] = {}

    def keep(stride: int, number: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        maps[stride] = list(_maps(output))[number]

    features: list[Tensor] = []
    with ExitStack() as handles:
        for stride, (module, number) in zip(STRIDES, hooks, strict=True):
            handles.enter_context(module.register_forward_hook(partial(keep, stride, number)))
        yield features
    features += [_resampled(maps[s], (height // s, width // s)) for s in STRIDES]


def tensors_in(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, Mapping | tuple | list):
        for part in output.values() if isinstance(output, Mapping) else output:
            yield from tensors_in(part)


def _maps(output: Any) -> Iterator[Tensor]:
    return (part for part in tensors_in(output) if part.ndim == 4 and part.is_floating_point())


def _resampled(grid: Tensor, size: tuple[int, int]) -> Tensor:
    return grid if grid.shape[2:] == size else F.interpolate(grid, size, mode="bilinear")
