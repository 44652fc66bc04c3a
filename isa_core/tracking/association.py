"""Joining the tracklets of a whole shot into tracks, as one assignment problem.

Each tracklet is followed by another, ends its track, or is left out as false. Reviewed boxes cannot
be left out. Ending or starting in open view is costly, so an object that is lost is looked for.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from exchange.boxes import Array
from isa_core.geometry import box_size
from isa_core.matching import best_edges
from isa_core.tracking.link_costs import GAPS, Context, MotionModel, fit_appearance, fit_motion
from isa_core.tracking.params import AssociationParams, TrackingParams
from isa_core.tracking.tracklets import Chains, Nodes, link_neighbours


def associate(
    nodes: Nodes, is_key: Array, bounds: Array, min_score: float, params: TrackingParams
) -> tuple[Chains, dict[int, MotionModel]]:
    """The tracks, and how each class moves. `bounds` is (frames, 4), the corners of the image.

    It is solved with models that are fitted to the tracklets, and again with those of its tracks.
    """
    clear, following = link_neighbours(nodes, params.tracklets)
    own, boxes, tracklets = params.association, nodes.boxes, Chains.of(following)
    context = Context(nodes, tracks := Chains.of(clear), params.links)
    firsts, lasts = tracklets.firsts, tracklets.lasts
    birth, death = (_end_cost(context, *end, bounds, own) for end in ((firsts, 1), (lasts, 0)))
    if_false = birth + death - _evidence(nodes, tracklets, is_key, min_score, own)
    earlier, later = _candidates(context, lasts, firsts, is_key, own)
    a, b = lasts[earlier], firsts[later]
    keys_before = np.cumsum(is_key)
    skipped_keys = keys_before[boxes.frame[b] - 1] - keys_before[boxes.frame[a]]
    base = death[earlier] + birth[later] - own.overlooked_cost * np.sqrt(skipped_keys)
    base -= own.gap_cost * np.log(boxes.frame[b] - boxes.frame[a])
    every, motion = np.arange(len(tracklets)), {}
    # A tracklet that is assigned to itself is left out.
    rows, columns = np.append(earlier, every), np.append(later, every)
    for number in range(own.passes):
        gain = base.copy()
        for label in np.unique(boxes.label).tolist():
            motion[label] = fit_motion(context, tracks, label, params.links.abrupt)
            if not number:  # tracklets end wherever an object moves abruptly, so they have none
                motion[label] = motion[label]._replace(
                    abrupt=np.full(len(GAPS), params.links.abrupt)
                )
            links = boxes.label[a] == label
            for model in (motion[label], fit_appearance(context, tracks, label)):
                gain[links] -= model.cost(context, a[links], b[links])
        gain = np.append(gain, if_false)
        chosen = np.flatnonzero(gain > 0)
        if len(chosen):  # in whole numbers, on which the solver cannot stall
            chosen = chosen[best_edges(rows[chosen], columns[chosen], np.ceil(100 * gain[chosen]))]
        joined, links, kept = following.copy(), chosen[chosen < len(a)], np.ones(len(boxes), bool)
        joined[a[links]] = b[links]
        kept[tracklets.rows] = ~np.isin(tracklets.numbers, chosen - len(a))
        tracks = Chains.of(joined, kept)
    return tracks, motion


def _evidence(
    nodes: Nodes, tracklets: Chains, is_key: Array, min_score: float, params: AssociationParams
) -> Array:
    """(tracklets,) that each is an object. It is infinite for one with a reviewed box."""
    gain = params.score_weight * (logit(nodes.boxes.score) - logit(min_score))
    gain = (gain + params.detection_gain).clip(max=params.max_gain)
    gain = np.where(is_key[nodes.boxes.frame], np.inf, gain - params.shadow_cost * nodes.shadowed)
    alone = params.tracklet_gain * (1 - nodes.shadowed / params.alone_iou).clip(0)
    rows, starts = tracklets.rows, tracklets.edges[:-1]
    return np.add.reduceat(gain[rows], starts) + np.maximum.reduceat(alone[rows], starts)


def _end_cost(
    context: Context, rows: Array, side: int, bounds: Array, params: AssociationParams
) -> Array:
    """Of a track that starts (`side` 1) or ends (0) at each of those nodes. It is low at the
    shot's ends, and where the object is about to be outside the image."""
    boxes, frames = context.nodes.boxes, context.nodes.boxes.frame[rows]
    ahead = (1 - 2 * side) * params.exit_frames * context.velocity[side, rows]
    margins = (boxes.xyxy[rows] - bounds[frames]) * [1, 1, -1, -1]
    margins += np.minimum(0, np.tile(ahead, 2) * [1, 1, -1, -1])
    inside = (margins / np.tile(box_size(context.nodes.state[rows]), 2)).min(axis=1).clip(0, 1)
    cost = params.edge_cost + (params.open_cost - params.edge_cost) * inside
    to_end = frames if side else len(bounds) - 1 - frames
    return np.minimum(cost, params.shot_end_cost * np.log1p(to_end))


def _candidates(
    context: Context, lasts: Array, firsts: Array, is_key: Array, params: AssociationParams
) -> tuple[Array, Array]:
    """Pairs of tracklets, by number, of which the second might follow the first: the nearest at
    each of `GAPS` and at the next key frame, looking forwards and backwards."""
    boxes, centres = context.nodes.boxes, context.nodes.state[:, :2]
    keys, pairs = np.flatnonzero(is_key), []
    reach = params.search_sizes * np.median(box_size(context.nodes.state))
    apart = 10 * (np.ptp(centres) + reach)  # so that other classes are never near
    for side, (own, others) in enumerate(((lasts, firsts), (firsts, lasts))):
        sign, frames = 1 - 2 * side, boxes.frame[own]
        next_key = np.searchsorted(keys, frames, "left" if side else "right") - side
        to_key = np.abs(keys[next_key.clip(0, len(keys) - 1)] - frames)
        searches = [(np.full(len(own), gap), 2 * reach / gap) for gap in GAPS] + [(to_key, reach)]
        for gaps, per_frame in searches:
            moved = (
                sign * np.minimum(gaps, params.search_frames)[:, None] * context.velocity[side, own]
            )
            at = [
                centres[own] + moved,
                (frames + sign * gaps) * per_frame,
                apart * boxes.label[own],
            ]
            points = [centres[others], boxes.frame[others] * per_frame, apart * boxes.label[others]]
            ranks = list(range(1, min(params.candidates, len(others)) + 1))
            near = np.ravel(KDTree(np.column_stack(points)).query(np.column_stack(at), ranks)[1])
            ends = np.repeat(np.arange(len(own)), len(ranks)), near
            pairs.append(ends[side] * len(own) + ends[1 - side])
    earlier, later = np.divmod(np.unique(np.concatenate(pairs)), len(lasts))
    a, b = lasts[earlier], firsts[later]
    valid = (boxes.frame[a] < boxes.frame[b]) & (boxes.label[a] == boxes.label[b])
    return earlier[valid], later[valid]
