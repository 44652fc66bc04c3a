"""A small dense detector over the cached feature maps."""

import math
from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.detector import NotFinite
from isa_core.detection.tiling import MAX_CANDIDATES, highest_scoring
from isa_core.devices import quick_precision, upload
from isa_core.geometry import iou, neighbourhoods, survivors
from isa_core.training.params import DEFAULTS, HeadParams

_BACKGROUND_LOGIT = -4.0
_DILATIONS = (1, 2, 4)


class Head(nn.Module):
    typical_heat: Tensor
    """(classes,) the median heat of its training objects, or 0 for a class without any."""

    def __init__(
        self,
        channels: list[int],
        classes: int,
        width: int = DEFAULTS.head.width,
        dilated: bool = True,
    ) -> None:
        """The heads of model format 1 are not `dilated`, and have no skip connection."""
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        self.blocks, self._dilated = nn.Sequential(), dilated
        for step in _DILATIONS if dilated else (1, 1, 1):
            convolution = nn.Conv2d(width, width, 3, padding=step, dilation=step, bias=False)
            self.blocks.extend([convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
        if dilated:
            self.register_buffer("dilations", torch.tensor(_DILATIONS))
        self.out = nn.Conv2d(width, 4 + classes, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        # Boxes start at five cells a side, and nearly everything starts as background.
        bias = [0, 0, math.log(5), math.log(5), *[_BACKGROUND_LOGIT] * classes]
        self.out.bias = nn.Parameter(torch.tensor(bias))
        self.register_buffer("typical_heat", torch.zeros(classes))

    @classmethod
    def of(cls, state: dict[str, Tensor], columns: Sequence[int | None]) -> "Head":
        """From saved weights, with each class's index in them. A new class starts as background."""
        for name, fill in (("out.weight", 0), ("out.bias", _BACKGROUND_LOGIT), ("typical_heat", 0)):
            box, old = state[name].tensor_split([4 * name.startswith("out")])
            rows = (torch.full_like(old[0], fill) if c is None else old[c] for c in columns)
            state = state | {name: torch.cat([box, torch.stack(list(rows))])}
        laterals = [state[f"laterals.{n}.weight"] for n in range(3)]
        channels = [weight.shape[1] for weight in laterals]
        head = cls(channels, len(columns), len(laterals[0]), "dilations" in state)
        head.load_state_dict(state)
        if not head.is_finite:
            raise ValueError("some of its weights are not numbers")
        return head.eval()

    @property
    def is_finite(self) -> bool:
        return all(value.isfinite().all() for value in self.state_dict().values())

    @property
    def knows(self) -> Array:
        """(classes,) true where it was trained on at least one box."""
        return self.typical_heat.cpu().numpy() > 0

    def forward(self, maps: list[Tensor], scales: list[Tensor]) -> tuple[Tensor, Tensor]:
        """From (batch, rows, columns, channels) maps, fine to coarse, and their (batch, channels)
        scales. For each cell of the finest map: class logits, and box corners in cells."""
        precision = quick_precision(maps[0].device)
        with torch.autocast("cpu", enabled=precision is torch.bfloat16):
            levels = []
            for lateral, grid, scale in zip(self.laterals, maps, scales, strict=True):
                values = grid.to(precision) * scale.to(precision)[:, None, None]
                levels.append(lateral(values.permute(0, 3, 1, 2)))
            merged, mode = levels[-1], "bilinear" if self._dilated else "nearest"
            for level in reversed(levels[:-1]):
                merged = level + F.interpolate(merged, size=level.shape[2:], mode=mode)
            first = self.blocks[:3](merged)
            rest = self.blocks[3:](first)
            merged = first + rest if self._dilated else rest
        raw = self.out(merged.float()).permute(0, 2, 3, 1)  # corners need float32
        half = raw[..., 2:4].clamp(-3, 7).exp() / 2
        centre = cell_centres(raw) + raw[..., :2] * half.detach()
        return raw[..., 4:], torch.cat([centre - half, centre + half], dim=-1)

    @torch.inference_mode()
    def heat(
        self, frames: Sequence[tuple[Sequence[Array], Sequence[Array]]]
    ) -> tuple[Array, Array]:
        """From the maps and scales of frames of one size: (frames, rows, columns, classes) heat,
        and (frames, rows, columns, 4) corners."""
        device, parts = self.typical_heat.device, zip(*frames, strict=True)
        stacked = ([upload(np.stack(a), device) for a in zip(*own, strict=True)] for own in parts)
        logits, corners = self(*stacked)
        return logits.sigmoid().cpu().numpy(), corners.cpu().numpy()

    def detect(
        self, frames: Sequence[FrameFeatures], params: HeadParams = DEFAULTS.head
    ) -> list[Boxes]:
        """score = 1 - (1 - heat / typical heat)^exponent, which is on the detector's scale."""
        found, typical = (
            self.peaks(frames, params.min_heat, params),
            self.typical_heat.cpu().numpy(),
        )
        rest = (1 - (boxes.score / typical[boxes.label]).clip(max=1) for boxes in found)
        return [b.but(score=1 - r**params.score_exponent) for b, r in zip(found, rest, strict=True)]

    def peaks(
        self, frames: Sequence[FrameFeatures], min_heat: float, params: HeadParams
    ) -> list[Boxes]:
        """For frames of one size, a box for each object, whose score is its heat."""
        heats, corners = self.heat([(frame.maps, frame.scales) for frame in frames])
        if not (np.isfinite(heats).all() and np.isfinite(corners).all()):
            remedy = "Run this again. If it stays so, delete the session's models/."
            raise NotFinite("The trained model's output", remedy)
        found, knows = [], self.knows
        for frame, heat, xyxy in zip(frames, heats, corners, strict=True):
            row, column, label = np.nonzero((heat > min_heat) & knows)
            xyxy = xyxy[row, column] / frame.cells_per_pixel(heat)
            cells = Boxes.of(xyxy, label, heat[row, column, label])
            kept = highest_scoring(cells.score, params.top_cells, params.crowd_heat)
            found.append(_box_voting(cells[kept], params))
        return found


def cell_centres(grids: Tensor) -> Tensor:
    """(rows, columns, 2) x and y, for (batch, rows, columns, channels)."""
    rows, columns = (torch.arange(side, device=grids.device) + 0.5 for side in grids.shape[1:3])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)


def _box_voting(cells: Boxes, params: HeadParams) -> Boxes:
    """NMS, then each box becomes the mean of the cells' boxes that overlap it, by heat^2."""
    rows = islice(survivors(cells, params.nms_iou), MAX_CANDIDATES)
    best = list(islice(rows, params.top_boxes))
    peaks = cells[best + list(takewhile(lambda row: cells.score[row] >= params.crowd_heat, rows))]
    xyxy = np.zeros_like(peaks.xyxy)
    for part, near in neighbourhoods(peaks.xyxy, cells.xyxy):
        own, voters = peaks[part], cells[near]
        votes = (iou(own.xyxy, voters.xyxy) > params.vote_iou) & (
            own.label[:, None] == voters.label
        )
        weights = votes * voters.score**2
        xyxy[part] = weights @ voters.xyxy / weights.sum(axis=1, keepdims=True).clip(1e-12)
    return peaks.but(xyxy=xyxy)
