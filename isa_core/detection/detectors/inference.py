"""A network prepared for inference: folded batch norms, half precision, and crowd quartering."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from exchange.boxes import Array
from isa_core.detection.detector import DetectorOutput, NotFinite
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.precision import half_precision, run_in_full, run_in_half
from isa_core.detection.resolution import TILING, TilingParams
from isa_core.detection.tiling import refine_crowd
from isa_core.faults import device_faults

_T = TypeVar("_T")
_PROBE_SIDE = 224
_FOLDING_TOLERANCE = 1e-3  # relative error of the features


class OptimisedDetector:
    """A `Detector`. The network is changed in place, and is of no other use afterwards."""

    @device_faults()
    def __init__(self, network: Network, params: TilingParams = TILING) -> None:
        self.labels, self.fixed_size = network.labels, network.fixed_size
        self._network, self._digest, self._params = network, network.digest(), params
        width, height = network.fixed_size or (_PROBE_SIDE, _PROBE_SIDE)
        probe = np.random.default_rng(0).integers(256, size=(1, height, width, 3), dtype=np.uint8)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # too coarse to check
            _fold_norms(network, probe)
        if (half := half_precision(network.device)) is not torch.float32:
            _to_half(network, probe, half)

    def digest(self) -> bytes:
        return self._digest

    def forward(self, images: Array) -> DetectorOutput:
        return self._without_overflow(self._forward, images)

    def features(self, images: Array) -> list[Tensor]:
        return self._without_overflow(self._network.features, images)

    def _forward(self, images: Array) -> DetectorOutput:
        found, features = self._network.forward(images)
        detect, capacity = self._network.detect, self._network.capacity
        pairs = zip(found, images, strict=True)
        refined = [refine_crowd(*pair, detect, capacity, self._params) for pair in pairs]
        return DetectorOutput(refined, features)

    def _without_overflow(self, run: Callable[[Array], _T], images: Array) -> _T:
        """Switches to float32 permanently once half precision overflows, as float16 can."""
        try:
            return run(images)
        except NotFinite:
            if not run_in_full(self._network.heavy_part):
                raise
        self._network.heavy_part.float()
        return run(images)


def _to_half(network: Network, probe: Array, half: torch.dtype) -> None:
    """Unless it overflows at once, as it does if its weights do not fit."""
    run_in_half(network.heavy_part, network.device)
    try:
        if half is torch.half:
            network.forward(probe)
    except NotFinite:
        run_in_full(network.heavy_part)
        return
    for layer in network.heavy_part.modules():
        if type(layer) in (nn.Conv2d, nn.Linear):
            layer.to(half)  # or they would be cast again for each image


@torch.no_grad()
def _fold_norms(network: Network, probe: Array) -> None:
    """Moves each batch norm into the convolution before it. That is undone if the features change,
    as they would if something else read the convolution's output too."""
    before = network.forward(probe).features
    with ExitStack() as undo:
        for convolution, norm in _conv_norm_pairs(network, probe):
            ends = torch.tensor([0.0, 1.0], device=network.device).view(2, 1, 1, 1)
            shift, one = norm(ends.expand(2, convolution.out_channels, 1, 1)).flatten(1)
            weight, bias, scale = convolution.weight, convolution.bias, one - shift
            undo.callback(setattr, convolution, "weight", weight)
            undo.callback(setattr, convolution, "bias", bias)
            undo.callback(delattr, norm, "forward")
            convolution.weight = nn.Parameter(weight * scale.view(-1, 1, 1, 1))
            convolution.bias = nn.Parameter(shift if bias is None else shift + scale * bias)
            norm.forward = lambda grid: grid
        pairs = zip(before, network.forward(probe).features, strict=True)
        if all((new - old).norm() <= _FOLDING_TOLERANCE * old.norm() for old, new in pairs):
            undo.pop_all()


def _conv_norm_pairs(network: Network, probe: Array) -> list[tuple[nn.Conv2d, nn.Module]]:
    """Of the backbone's batch norms, those that read a convolution, where each is used once."""
    last: list[Any] = [None, None]
    pairs, uses = [], Counter[nn.Module]()

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        uses[layer] += 1
        if type(layer) is nn.Conv2d:
            last[:] = layer, output
        elif inputs[0] is last[1]:
            pairs.append((last[0], layer))

    with ExitStack() as hooks:
        for layer in network.backbone.modules():
            frozen = type(layer).__name__.endswith("FrozenBatchNorm2d")  # each library has its own
            if frozen or type(layer) in (nn.Conv2d, nn.BatchNorm2d):
                hooks.enter_context(layer.register_forward_hook(note))
        network.forward(probe)
    return [pair for pair in pairs if all(uses[layer] == 1 for layer in pair)]
