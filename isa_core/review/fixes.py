"""What people changed in an export: the frames that they fixed, and the tracks that they regrouped.

Editors drop any mark that would say which export a file came from, so it is the one that has most
of the file's boxes. The labels as they are now stand in where there is none.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exchange import attributes
from exchange.boxes import Array, Boxes
from exchange.words import counted
from isa_core.matching import side_by_side, unmatched_rows
from isa_core.media.clip import FrameKey
from isa_core.review.parsing import Listing
from isa_core.sampling import thin
from isa_core.store.edits import ROUNDING, follow, unmoved
from isa_core.store.exports import Export, remembered
from isa_core.store.labels import clip_labels
from isa_core.store.records import Decision, FrameRequest, Scope
from isa_core.store.state import SessionState
from isa_core.store.track_hints import intended, landmarks
from isa_core.store.workspace import Workspace

EXPORTED, UNASKED = "export", "unasked"
"""The `reason` of a fixed frame: its file has the boxes of an export, or shows no sign of any."""

_SAMPLE_FRAMES = 200
_MIN_KEPT = 0.25
"""The share of the model's boxes that a file has kept, from which it is a copy of that export."""
_REWRITTEN, _ROUNDED = 0.26, 1.0
"""Pixels by which a corner moves when an editor writes it again, or as a whole number."""
_LEAST_EDIT = 0.1


class Fit(NamedTuple):
    export: Export
    kept: float
    """The share of its boxes that the file has too."""
    is_recorded: bool
    """Otherwise it is the labels as they are now."""

    @property
    def is_copy(self) -> bool:
        return self.kept >= _MIN_KEPT


class Comparison(NamedTuple):
    listings: list[Listing]
    """All of them, each with the frame as it was exported for its `request`."""
    differs: Array
    regroupings: list[Decision]


class FixFinder:
    def __init__(self, workspace: Workspace, state: SessionState) -> None:
        self._workspace, self._state = workspace, state

    def has_export_of(self, keys: set[FrameKey]) -> bool:
        """With exactly these frames."""
        return any(len(e.keys) == len(keys) and e.places.keys() == keys for e in self._recorded)

    def fit(self, listings: list[Listing]) -> Fit:
        """The newest of the exports that fit best."""
        sample = thin(listings, _SAMPLE_FRAMES)
        exports = [*((export, True) for export in self._recorded), (self._now, False)]
        scores = [(_likeness(export, sample), export, recorded) for export, recorded in exports]
        (_, _, kept), export, recorded = max(scores, key=lambda one: one[0][:2])
        return Fit(export, kept, recorded)

    def compare(self, listings: list[Listing], fit: Fit, name: str, are_tracks: bool) -> Comparison:
        """`name` is the file's. `are_tracks`: its format has real tracks."""
        amendments, clips = self._state.history.amendments, self._workspace.clips
        sources = [fit.export if one.key in fit.export.places else self._now for one in listings]
        parts = [_boxes_on(export, one.key) for export, one in zip(sources, listings, strict=True)]
        shown, returned = _stacked(parts), _stacked([one.boxes for one in listings])
        if not returned.ignore.any() and _lacks_regions(listings, shown):
            returned = Boxes.concat([returned, shown[shown.ignore]])
            returned = returned.in_frame_order()
        returned = with_dropped_attributes(shown, returned)
        sizes = np.array([clips[one.key.clip].frames[one.key.position][:2] for one in listings])
        differs = _differences(amendments.merged(shown), amendments.merged(returned), sizes)
        result, reason = [], EXPORTED if fit.is_copy else UNASKED
        for one, export, before, boxes in zip(
            listings, sources, parts, returned.by_frame(len(listings)), strict=True
        ):
            zones = export.scope.zones & {
                z.number for z in self._workspace.zones_ever[one.key.clip]
            }
            was = export.after_answer, bool(export.reviewed[export.places[one.key]]), None
            request = FrameRequest(
                0, one.key, 0, None, reason, *was, Scope(export.scope.classes, zones), before
            )
            result.append(one._replace(boxes=boxes, request=request))
        keys = np.array([one.key for one in listings])
        found = _regroupings(shown, returned, keys, name, are_tracks) if fit.is_copy else ()
        return Comparison(result, differs, [d for d in found if clips[d.clip].tracked])

    @cached_property
    def _recorded(self) -> list[Export]:
        return list(remembered(self._workspace))

    @cached_property
    def _now(self) -> Export:
        with self._workspace.reading() as tables:
            state = SessionState.read(tables)
            labels, newest = clip_labels(state.clips, tables, state), tables.newest_answer()
        frames = {
            FrameKey(clip.number, position): boxes
            for clip, own in zip(state.clips, labels, strict=True)
            for position, boxes in enumerate(own.by_frame(len(clip)))
        }
        return Export.of(frames, state.reviews, newest, state.history.amendments.scope())


def with_dropped_attributes(shown: Boxes, returned: Boxes) -> Boxes:
    """An attribute that no box of a file has was dropped by its editor, and not by a person."""
    dropped = attributes.names_in(shown.attributes) - attributes.names_in(returned.attributes)
    if not dropped:
        return returned
    texts = returned.attributes.copy()
    for row, column in zip(*follow(*side_by_side(shown, returned)), strict=True):
        kept = {k: v for k, v in attributes.unpack(shown.attributes[row]).items() if k in dropped}
        texts[column] = attributes.pack(kept | attributes.unpack(texts[column]))
    return returned.but(attributes=texts)


def _stacked(frames: list[Boxes]) -> Boxes:
    """With `frame` as the place in the list."""
    return Boxes.of_frames(dict(enumerate(frames)))


def _boxes_on(export: Export, key: FrameKey) -> Boxes:
    place = export.places[key]
    return export.boxes.on_frames([place])[place]


def _likeness(export: Export, listings: list[Listing]) -> tuple[int, float, float]:
    """How many more boxes agree than not, how closely, and the share of the model's that do."""
    known = [one for one in listings if one.key in export.places]
    shown = _stacked([_boxes_on(export, one.key) for one in known])
    returned = _stacked([one.boxes for one in known])
    slack = _REWRITTEN if (returned.xyxy % 1 > 1e-3).any() else _ROUNDED
    rows, columns = unmoved(*side_by_side(shown, returned), slack)
    distance = np.abs(shown.xyxy[rows] - returned.xyxy[columns]).round(3).sum()
    # People's own boxes are the same in every export, so they do not tell one from another.
    telling = ~export.reviewed[[export.places[one.key] for one in known]]
    telling |= not telling[shown.frame].any()
    counts = (telling[boxes.frame].sum() for boxes in (shown, returned))
    kept = telling[shown.frame[rows]].sum() / max(1, min(counts))
    unlisted = sum(1 + len(one.boxes) for one in listings if one.key not in export.places)
    return 3 * len(rows) - len(shown) - len(returned) - unlisted, -distance, kept


def _lacks_regions(listings: list[Listing], shown: Boxes) -> bool:
    """Whether the format or the editor lost the ignore regions. A person may have deleted one."""
    return listings[0].member.document.unlisted_are_empty or shown.ignore.sum() > 1


def _differences(shown: Boxes, returned: Boxes, sizes: Array) -> Array:
    """(frames,) true where a box was changed by more than the editor has changed all of them."""
    rows, columns = unmoved(*side_by_side(shown, returned))
    a, b = shown[rows], returned[columns]
    inner = np.tile(sizes[a.frame], 2) - 1  # some editors clamp corners to these
    shift = np.abs(a.xyxy.clip(1, inner) - b.xyxy.clip(1, inner)).max(axis=1)
    is_whole = np.bincount(b.frame, (b.xyxy % 1 > 1e-3).any(axis=1), len(sizes)) == 0
    usual = 3 * np.median(shift) if len(shift) > 2 else ROUNDING
    is_same = (shift <= max(_LEAST_EDIT, usual)) | is_whole[b.frame]
    is_same &= (a.ignore == b.ignore) & (a.ignore | (a.label == b.label))
    if a.attributes.any() or b.attributes.any():
        defaults = _default_attributes(shown, returned)
        pairs = zip(
            map(attributes.meaning, a.attributes),
            map(attributes.meaning, b.attributes),
            strict=True,
        )
        is_same &= np.array([ours == theirs - defaults for ours, theirs in pairs], bool)
    differs = np.zeros(len(sizes), bool)
    for boxes, kept in ((shown, rows[is_same]), (returned, columns[is_same])):
        differs[boxes.frame[unmatched_rows(len(boxes), kept)]] = True
    return differs


def _default_attributes(shown: Boxes, returned: Boxes) -> set[tuple[str, str]]:
    """CVAT gives every box of a class each attribute that is declared for it, with its default."""
    known, defaults = attributes.names_in(shown.attributes), set()
    for label in np.unique(returned.label):
        texts = returned.attributes[returned.label == label]
        counts = Counter(pair for text in texts for pair in attributes.meaning(text))
        on_all = set.intersection(*(set(attributes.unpack(text)) for text in set(texts))) - known
        defaults |= {p for p, n in counts.items() if p[0] in on_all and 2 * n > max(len(texts), 20)}
    return defaults


def _regroupings(
    shown: Boxes, returned: Boxes, keys: Array, name: str, are_tracks: bool
) -> Iterator[Decision]:
    for clip in np.unique(keys[:, 0]).tolist():
        own = (boxes[keys[boxes.frame, 0] == clip] for boxes in (shown, returned))
        placed = (boxes.but(frame=keys[boxes.frame, 1]) for boxes in own)
        before, after = (boxes.in_frame_order() for boxes in placed)
        if (found := intended(after, before, are_tracks, is_export=True)).rows.any():
            rows = np.flatnonzero(found.rows)
            rows = rows[landmarks(after[rows], found.shown[rows])]
            tracks = counted(len(np.unique(after.track[rows])), "track")
            earlier = after[rows].but(track=found.shown[rows])
            summary = f"Took the ids of {tracks} from {name}."
            yield Decision("identify", summary, clip, boxes=after[rows], before=earlier)
