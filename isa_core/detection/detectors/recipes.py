"""How a whole detector is fine-tuned."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

_WARM_UP = 0.05
_PAPER_EPOCHS = 25
_PAPER_DROPS = (8, 11, 16)


@dataclass(frozen=True)
class Recipe:
    optimiser: Callable[..., torch.optim.Optimizer]
    rate: float
    backbone_share: float
    """Of the rate."""
    schedule: Callable[[float], float]
    """The factor on the rate, from the share of the steps that is done."""
    max_grad_norm: float
    epochs: float = 0
    """It trains for at least so many passes over the frames."""


def _warm_cosine(done: float) -> float:
    return min(1.0, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2


def _paper_steps(done: float) -> float:
    return 0.1 ** sum(done * _PAPER_EPOCHS >= drop for drop in _PAPER_DROPS)


ADAMW = Recipe(partial(torch.optim.AdamW, weight_decay=1e-4), 5e-5, 0.1, _warm_cosine, 0.1)
"""DETR's own settings at half its rate, which suits the few frames of a round."""

LE_SGD = Recipe(
    partial(torch.optim.SGD, momentum=0.9, weight_decay=1e-4),
    rate=0.002,
    backbone_share=1,
    schedule=_paper_steps,
    max_grad_norm=35,
    epochs=_PAPER_EPOCHS / 2,
)
"""Le et al. fine-tune on half a schedule of 25 epochs, whose rate falls tenfold three times."""
