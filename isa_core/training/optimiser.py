"""AdamW with a one-cycle schedule, through torch's functional form.

Making a `torch.optim.Optimizer` imports the compiler, which is a tenth of a cold round.
"""

import math
from collections.abc import Iterable

import torch
from torch import nn
from torch.optim.adamw import adamw

_PEAK_RATE = 4e-3
_WARM_UP = 0.15
"""Of the steps."""
_WEIGHT_DECAY = 0.05


class OneCycleAdamW:
    def __init__(self, weights: Iterable[nn.Parameter], steps: int) -> None:
        self._weights: list[torch.Tensor] = list(weights)
        self._steps, self._done = steps, 0
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._counts = [weight.new_zeros(()) for weight in self._weights]

    def step(self) -> None:
        """It also clears the gradients."""
        top = _WARM_UP * self._steps - 1
        if self._done <= top:
            way, rates, momenta = self._done / top, (_PEAK_RATE / 25, _PEAK_RATE), (0.95, 0.85)
        else:
            way = (self._done - top) / (self._steps - 1 - top)
            rates, momenta = (_PEAK_RATE, _PEAK_RATE / 25 / 1e4), (0.85, 0.95)
        rate, momentum = (
            b + (a - b) / 2 * (math.cos(math.pi * way) + 1) for a, b in (rates, momenta)
        )
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        with torch.no_grad():
            adamw(
                *(self._weights, gradients, self._means, self._squares, [], self._counts),
                fused=True,
                amsgrad=False,
                beta1=momentum,
                beta2=0.999,
                lr=rate,
                weight_decay=_WEIGHT_DECAY,
                eps=1e-8,
                maximize=False,
            )
        for weight in self._weights:
            weight.grad = None
        self._done += 1
