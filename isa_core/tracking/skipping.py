"""Frame skipping: where the detector may leave frames out, and the boxes that those then get."""

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import box_size, occlusion, to_cxcywh, to_state
from isa_core.matching import assign_near
from isa_core.tracking.appearance import Detections
from isa_core.tracking.params import SkippingParams


def can_interpolate(
    a: Detections, b: Detections, gap: int, threshold: float, params: SkippingParams
) -> bool:
    """Whether straight lines would keep the objects between two frames that are `gap` apart.

    They lose those that come or go, change their size, or do not move as the optical flow says.
    The detections of faint and occluded objects do all that anyway. So those count for nothing, and
    a scene that has them, and hence more errors, can afford to lose more.
    """
    a, b = (own[own.boxes.score >= params.min_score] for own in (a, b))
    rows, columns, distance = _match(a, b, gap, threshold, params)
    clear = [_clarity(own.boxes, threshold, params) for own in (a, b)]
    alone = [
        np.delete(clarity, matched)[np.delete(own.boxes.score, matched) >= threshold]
        for own, clarity, matched in zip((a, b), clear, (rows, columns), strict=True)
    ]
    clarity = np.concatenate([np.maximum(clear[0][rows], clear[1][columns]), *alone])
    loss = np.full(len(clarity), params.unmatched_loss)
    loss[: len(rows)] = np.interp(distance, params.loss_range, [0, 1]) ** 2
    return bool(clarity @ loss <= (params.max_loss + params.unclear_loss * (1 - clarity)).sum())


def _match(
    a: Detections, b: Detections, gap: int, threshold: float, params: SkippingParams
) -> tuple[Array, Array, Array]:
    """The rows of the pairs with a confident box, and how far each is from steady motion."""
    start, end = to_state(a.boxes.xyxy), to_state(b.boxes.xyxy)
    sure_a, sure_b = (own.boxes.score >= threshold for own in (a, b))

    def distance(rows: Array, columns: Array) -> Array:
        # A faint box has no flow of its own.
        first = np.where(sure_a[rows, None], a.flow[rows], b.flow[columns])
        last = np.where(sure_b[columns, None], b.flow[columns], first)
        shift, growth = np.split(end[columns] - start[rows], 2, axis=-1)
        # With constant acceleration, the path bends so far from the line.
        errors = shift, shift - gap * (first + last) / 2, gap * (first - last) / 8
        size = box_size((start[rows] + end[columns]) / 2)
        moved, off, bend = (np.linalg.norm(error / size, axis=-1) for error in errors)
        unexplained = bend + np.minimum(moved, off + params.speed_weight * moved)
        return unexplained + params.growth_weight * np.abs(growth).sum(axis=-1)

    def gain(rows: Array, columns: Array) -> Array:
        allowed = (a.boxes.label[rows] == b.boxes.label[columns]) & (sure_a[rows] | sure_b[columns])
        scores = a.boxes.score[rows] * b.boxes.score[columns]
        return allowed * scores * (params.max_distance - distance(rows, columns))

    reach = params.max_distance * box_size(start) + gap * np.abs(a.flow)
    rows, columns = assign_near(a.boxes.xyxy, b.boxes.xyxy, reach, gain)
    return rows, columns, distance(rows, columns)


def _clarity(boxes: Boxes, threshold: float, params: SkippingParams) -> Array:
    """(n,) from 0, for a box at the threshold or an occluded one, to 1."""
    clarity = ((boxes.score - threshold) / (1 - threshold) / params.clear_score).clip(0, 1)
    sure = boxes.score >= threshold
    clarity[sure] *= (1 - occlusion(boxes.xyxy[sure]) / params.max_occlusion).clip(0)
    return clarity


def is_stable(detected: Array, track: Array, times: Array, least: int, min_density: float) -> bool:
    """False positives are brief, or they flicker. Of the frames of a `track`, the `detected` ones
    must stand for at `least` so many of the footage. `times` has each frame's place in that."""
    count = len(detected) + (np.diff(times[detected]) - 1)[np.diff(detected) == 1].sum()
    return bool(count >= least and len(detected) >= min_density * (np.ptp(track) + 1))


def fill_skipped(boxes: Boxes, times: Array) -> Boxes:
    """From boxes on the frames that were not skipped, numbered from 0, to all frames. `times` has
    each one's place. A track that ends among skipped frames goes on for half of them."""
    if not len(boxes) or times[-1] == len(times) - 1:
        return boxes
    boxes = boxes[np.lexsort((boxes.frame, boxes.track))]
    at, values = times[boxes.frame], np.c_[boxes.xyxy, boxes.score]
    linked = np.pad((np.diff(boxes.track) == 0) & (np.diff(boxes.frame) == 1), 1)
    slopes = np.pad(np.diff(values, axis=0) / np.diff(at).clip(1)[:, None], [(1, 1), (0, 0)])
    slopes *= linked[:, None]
    # Beyond its ends, a track keeps its size, its score and the velocity of its one link.
    velocity = to_cxcywh((slopes[:-1] + slopes[1:])[:, :4])[:, :2]
    beyond = np.c_[velocity, velocity, np.zeros(len(boxes))]

    skipped = np.pad(np.diff(times) - 1, 1)
    before = np.where(linked[:-1], 0, skipped[boxes.frame] // 2)
    after = skipped[boxes.frame + 1] // np.where(linked[1:], 1, 2)
    rows = np.repeat(np.arange(len(boxes)), counts := before + 1 + after)
    offsets = np.arange(len(rows)) - (counts.cumsum() - after - 1)[rows]
    between = (offsets > 0) & linked[rows + 1]
    moved = offsets[:, None] * np.where(between[:, None], slopes[rows + 1], beyond[rows])
    xyxy, score = np.hsplit(values[rows] + moved, [4])
    return boxes[rows].but(xyxy=xyxy, score=score[:, 0], frame=at[rows] + offsets)
