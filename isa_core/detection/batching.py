"""Running a network on as many images at a time as its device has room for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
import torch

from exchange.boxes import Array
from isa_core.detection.detector import Size
from isa_core.faults import is_out_of_memory

_T = TypeVar("_T")
_GPU_PIXELS = 8_000_000


@dataclass
class Batcher:
    pixels: int
    """In a batch, which always has at least one image. It is halved when memory runs out."""

    @classmethod
    def of(cls, device: torch.device) -> "Batcher":
        """A CPU gains nothing from a batch."""
        return cls(0 if device.type == "cpu" else _GPU_PIXELS)

    def group(
        self, items: Iterable[_T], size_of: Callable[[_T], Size], pixels_of: Callable[[Size], int]
    ) -> Iterator[list[_T]]:
        """Runs of items of one size."""
        for size, alike in groupby(items, size_of):
            while batch := list(islice(alike, max(1, self.pixels // pixels_of(size)))):
                yield batch

    def run(self, work: Callable[[Array], _T], images: Sequence[Array]) -> Iterator[_T]:
        """One result for each batch of the `images`, which are of one size."""
        while images:
            pixels = images[0][..., 0].size
            batch = images[: max(1, self.pixels // pixels)]
            try:
                result = work(np.stack(batch))
            except (RuntimeError, MemoryError) as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.pixels = len(batch) // 2 * pixels
            else:
                images = images[len(batch) :]
                yield result
