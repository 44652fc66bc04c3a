"""A small dense detector over the cached feature maps."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.crowds import MOST_CANDIDATES, highest_scoring
from isa_core.detection.detector import NotFinite
from isa_core.devices import quick_precision, upload
from isa_core.geometry import iou, neighbourhoods, nms

_WIDTH = 64
_BACKGROUND = -4.0
_MIN_HEAT = 0.04
_USUAL_CELLS, _USUAL_BOXES = 3000, 300
"""So many are kept however faint. Any more must have `_CROWD_HEAT`."""
_CROWD_HEAT = 0.12
_BOLDNESS = 2.5
"""Maps about half of the typical heat to 0.85, where the detector's own sure boxes begin."""


class Head(nn.Module):
    typical_heat: Tensor
    """(classes,) the heat that it gives the objects it was trained on. 0: it saw none."""

    def __init__(self, channels: list[int], classes: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(width, _WIDTH, 1) for width in channels)
        self.blocks = nn.Sequential()
        for _ in range(3):
            convolution = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, bias=False)
            self.blocks.extend([convolution, nn.BatchNorm2d(_WIDTH), nn.ReLU(inplace=True)])
        self.out = nn.Conv2d(_WIDTH, 4 + classes, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        # Boxes start at five cells a side, and nearly everything starts as background.
        self.out.bias = nn.Parameter(
            torch.tensor([0, 0, *[math.log(5)] * 2, *[_BACKGROUND] * classes])
        )
        self.register_buffer("typical_heat", torch.zeros(classes))

    @classmethod
    def of(cls, state: dict[str, Tensor], columns: Sequence[int | None]) -> "Head":
        """From saved weights, with each class's place among theirs. A new one is background."""
        for name, start in (("out.weight", 0.0), ("out.bias", _BACKGROUND), ("typical_heat", 0.0)):
            box, old = state[name].tensor_split([4 * name.startswith("out")])
            rows = (torch.full_like(old[0], start) if c is None else old[c] for c in columns)
            state = state | {name: torch.cat([box, torch.stack(list(rows))])}
        head = cls([state[f"laterals.{n}.weight"].shape[1] for n in range(3)], len(columns))
        head.load_state_dict(state)
        if not head.is_sound:
            raise ValueError("some of its weights are not numbers")
        return head.eval()

    @property
    def is_sound(self) -> bool:
        return all(value.isfinite().all() for value in self.state_dict().values())

    @property
    def knows(self) -> Array:
        """(classes,) true where it was trained on at least one box."""
        return self.typical_heat.cpu().numpy() > 0

    def forward(self, maps: list[Tensor], scales: list[Tensor]) -> tuple[Tensor, Tensor]:
        """From (batch, rows, columns, channels) maps, fine to coarse, in (batch, channels) units.
        For each cell of the finest: its class logits, and the corners of its box in cells."""
        precision = quick_precision(maps[0].device)
        with torch.autocast("cpu", enabled=precision is torch.bfloat16):
            levels = [
                lateral(
                    (grid.to(precision) * unit.to(precision)[:, None, None]).permute(0, 3, 1, 2)
                )
                for lateral, grid, unit in zip(self.laterals, maps, scales, strict=True)
            ]
            merged = levels[-1]
            for level in reversed(levels[:-1]):
                merged = level + F.interpolate(merged, size=level.shape[2:])
            merged = self.blocks(merged)
        raw = self.out(merged.float()).permute(0, 2, 3, 1)  # corners need every bit
        rows, columns = (torch.arange(side, device=raw.device) + 0.5 for side in raw.shape[1:3])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        half = raw[..., 2:4].clamp(-3, 7).exp() / 2
        centre = cells + raw[..., :2] * half.detach()
        return raw[..., 4:], torch.cat([centre - half, centre + half], dim=-1)

    @torch.inference_mode()
    def heat(self, maps: Sequence[Array], scales: Sequence[Array]) -> tuple[Array, Array]:
        """(rows, columns, classes) heat and (rows, columns, 4) corners for one frame."""
        device = self.typical_heat.device
        logits, corners = self(*([upload(a, device)[None] for a in own] for own in (maps, scales)))
        return logits[0].sigmoid().cpu().numpy(), corners[0].cpu().numpy()

    def detect(self, scan: FrameFeatures) -> Boxes:
        """Scores are on the pretrained detector's scale, where an even bet is about 0.85."""
        boxes = self.peaks(scan, _MIN_HEAT)
        relative = (boxes.score / self.typical_heat.cpu().numpy()[boxes.label]).clip(max=1)
        return boxes.but(score=1 - (1 - relative) ** _BOLDNESS)

    def peaks(self, scan: FrameFeatures, least: float) -> Boxes:
        """A box for each object, whose score is its heat."""
        heat, corners = self.heat(scan.maps, scan.scales)
        if not (np.isfinite(heat).all() and np.isfinite(corners).all()):
            remedy = "Run this again. If it stays so, delete the session's models/."
            raise NotFinite("The trained model's output", remedy)
        row, column, label = np.nonzero((heat > least) & self.knows)
        cells = Boxes.of(
            corners[row, column] / scan.cells_per_pixel(heat),
            label=label,
            score=heat[row, column, label],
        )
        return _vote(cells[highest_scoring(cells.score, _USUAL_CELLS, _CROWD_HEAT)])


def _vote(cells: Boxes) -> Boxes:
    """One box for each object: the mean of the boxes of the cells that agree with its hottest."""
    peaks = cells[nms(cells, 0.5)]
    peaks = peaks[highest_scoring(peaks.score, _USUAL_BOXES, _CROWD_HEAT)[:MOST_CANDIDATES]]
    xyxy = np.zeros_like(peaks.xyxy)
    for rows, near in neighbourhoods(peaks.xyxy, cells.xyxy):
        own, voters = peaks[rows], cells[near]
        agrees = (iou(own.xyxy, voters.xyxy) > 0.65) & (own.label[:, None] == voters.label)
        weights = agrees * voters.score**2
        xyxy[rows] = weights @ voters.xyxy / weights.sum(axis=1, keepdims=True).clip(1e-12)
    return peaks.but(xyxy=xyxy)
