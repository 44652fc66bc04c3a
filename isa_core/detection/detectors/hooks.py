"""Getting feature maps out of any backbone."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from isa_core.detection.detector import STRIDES

_FINEST, _COARSEST = 4, 64


class _Tap(NamedTuple):
    module: nn.Module
    place: int
    """Among the maps in its output."""


@dataclass(frozen=True)
class FeatureHooks:
    taps: list[_Tap]
    """For each of `STRIDES`."""

    @classmethod
    def of(cls, module: nn.Module) -> "FeatureHooks":
        """One map serves for every stride."""
        return cls([_Tap(module, 0)] * len(STRIDES))

    @classmethod
    def find(
        cls, backbone: nn.Module, run: Callable[[], object], height: int, width: int
    ) -> "FeatureHooks":
        """For each stride, the outermost module that puts out a map at the nearest stride.

        `run` passes an image of this size through the backbone.
        """
        found: dict[int, tuple[tuple[bool, int], _Tap]] = {}

        def note(depth: int, module: nn.Module, _inputs: Any, output: Any) -> None:
            rank = not isinstance(output, Tensor), depth
            for place, grid in enumerate(_maps(output)):
                stride = round(height / grid.shape[2])
                fits = (
                    len(grid) == 1
                    and _FINEST <= stride <= _COARSEST
                    and stride == round(width / grid.shape[3])
                )
                if fits and (stride not in found or rank <= found[stride][0]):
                    found[stride] = rank, _Tap(module, place)

        with ExitStack() as hooks:
            for name, module in backbone.named_modules(prefix="backbone"):
                if "position" not in name:
                    hook = partial(note, name.count("."))
                    hooks.enter_context(module.register_forward_hook(hook))
            run()
        if not found:
            raise ValueError("its backbone puts out no feature maps")
        # Where one is missing, a coarser map comes from deeper layers than a finer one.
        nearest = (min(found, key=lambda s: (abs(math.log2(s / own)), -s)) for own in STRIDES)
        return cls([found[stride][1] for stride in nearest])

    @contextmanager
    def recording(self, height: int, width: int) -> Iterator[list[Tensor]]:
        """The list is filled on leaving, with the maps of the images that passed meanwhile."""
        seen: dict[int, Tensor] = {}

        def keep(stride: int, place: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
            seen[stride] = list(_maps(output))[place]

        features: list[Tensor] = []
        with ExitStack() as hooks:
            for stride, (module, place) in zip(STRIDES, self.taps, strict=True):
                hooks.enter_context(module.register_forward_hook(partial(keep, stride, place)))
            yield features
        features += [_resampled(seen[s], (height // s, width // s)) for s in STRIDES]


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
