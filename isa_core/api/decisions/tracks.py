"""The decisions about tracks, each made from the labels as people see them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import Boxes
from exchange.errors import IsaError
from exchange.words import counted, listed
from isa_core.api.decisions.log import Entry
from isa_core.matching import match_frames
from isa_core.media.clip import Clip, FrameKey
from isa_core.store.decisions import overlapping
from isa_core.store.edits import MOVED_BOX_IOU
from isa_core.store.frame_names import find_frame
from isa_core.store.labels import clip_labels, unused_ids
from isa_core.store.records import Decision, DecisionKind
from isa_core.store.track_hints import landmarks


class Tracks:
    def __init__(self, entry: Entry) -> None:
        self._entry, self._classes = entry, entry.tables.classes()
        self._labels = clip_labels(entry.state.clips, entry.tables, entry.state)

    def delete(self, track: int) -> Decision:
        clip, (boxes,) = self._find([track])
        beside = overlapping(boxes, self._labels[clip.number])
        summary = f"Deleted {self._describe(clip, boxes)}."
        return Decision("delete", summary, clip.number, boxes=boxes, beside=beside)

    def relabel(self, track: int, name: str) -> Decision:
        label, found = self._classes.find(name), self.delete(track)
        what = self._describe(self._entry.state.clips[found.clip], found.boxes)
        summary = f"Relabelled {what} as {self._classes.names[label]}."
        return found._replace(kind="relabel", summary=summary, label=label)

    def merge(self, tracks: Sequence[int]) -> Decision:
        """Under the id of the one that starts first. Where two have a box on a frame, it must be
        the same object's, and the later track's box goes."""
        clip, parts = self._find(tracks, several=True)
        kept, *others = sorted(parts, key=lambda part: (part.frame[0], -len(part)))
        doubles, number = list[Boxes](), int(kept.track[0])
        for part in others:
            is_shared = np.isin(part.frame, kept.frame)
            if len(shared := part[is_shared]):
                self._check_doubles(clip, kept, shared)
            kept = Boxes.concat([kept, part[~is_shared]])
            kept, doubles = kept.in_frame_order(), [*doubles, shared]
        summary = f"Merged tracks {listed(list(map(str, tracks)), 20)} into track {number}."
        beside = Boxes.concat(doubles)
        found = self._statement("merge", summary, clip, kept, np.full(len(kept), number))
        return found._replace(beside=beside, before=Boxes.concat([found.before, beside]))

    def split(self, track: int, frame: str | int) -> Decision:
        clip, (boxes,) = self._find([track])
        at, new = (
            self._position(clip, frame, [boxes]),
            next(unused_ids(self._entry.tables, self._labels)),
        )
        summary = f"Split track {track}: from {clip.token(at)} on, it is track {new}."
        return self._statement(
            "split", summary, clip, boxes, np.where(boxes.frame < at, track, new)
        )

    def swap(self, first: int, second: int, frame: str | int) -> Decision:
        clip, parts = self._find([first, second], several=True)
        at, boxes = self._position(clip, frame, parts), Boxes.concat(parts)
        boxes = boxes.in_frame_order()
        summary = f"Swapped tracks {first} and {second} from {clip.token(at)} on."
        ids = np.where(boxes.frame < at, boxes.track, first + second - boxes.track)
        return self._statement("swap", summary, clip, boxes, ids)

    def _statement(
        self, kind: DecisionKind, summary: str, clip: Clip, boxes: Boxes, ids: np.ndarray
    ) -> Decision:
        rows = landmarks(after := boxes.but(track=ids, attributes=""), boxes.track)
        return Decision(kind, summary, clip.number, boxes=after[rows], before=boxes[rows])

    def _find(self, tracks: Sequence[int], several: bool = False) -> tuple[Clip, list[Boxes]]:
        """They must be of one clip and one class."""
        if several and len(set(tracks)) < max(2, len(tracks)):
            raise IsaError("Name two or more different tracks, each once.")
        found = []
        for track in tracks:
            clips = (
                n for n, boxes in enumerate(self._labels) if track >= 0 and track in boxes.track
            )
            if (number := next(clips, None)) is None:
                raise IsaError(f"There is no track {track}. `isa footage` lists the tracks.")
            found.append((number, self._labels[number][self._labels[number].track == track]))
        for (clip, a), (other, b) in pairwise(found):
            both = f"Tracks {a.track[0]} and {b.track[0]} are"
            if clip != other:
                raise IsaError(f"{both} in different sources. Name tracks of one.")
            if a.label[0] != b.label[0]:
                names = " and ".join(self._classes.names[part.label[0]] for part in (a, b))
                raise IsaError(f"{both} {names}. Give them one class first: isa decide relabel.")
        return self._entry.state.clips[found[0][0]], [boxes for _, boxes in found]

    def _position(self, clip: Clip, frame: str | int, parts: Sequence[Boxes]) -> int:
        """Of a frame that has some of the tracks' boxes before it, and some from it on."""
        at, frames = find_frame([clip], str(frame)).position, Boxes.concat(parts).frame
        if not frames.min() < at <= frames.max():
            raise IsaError(
                f"{clip.token(at)} would leave all the boxes on one side. Name a frame after "
                f"{clip.token(frames.min())}, up to {clip.token(frames.max())}."
            )
        return at

    def _check_doubles(self, clip: Clip, kept: Boxes, shared: Boxes) -> None:
        keys = [FrameKey(clip.number, at) for at in shared.frame.tolist()]
        reviewed = [key for key in keys if key in self._entry.state.reviews]
        if reviewed or len(match_frames(shared, kept, MOVED_BOX_IOU / 3)[0]) < len(shared):
            frames = self._entry.workspace.name_frames(reviewed or keys, 3)
            raise IsaError(
                f"Track {shared.track[0]} is beside another of them on {frames}, so they are two "
                "objects there. Split it first, or swap the two."
            )

    def _describe(self, clip: Clip, boxes: Boxes) -> str:
        name, first = self._classes.names[boxes.label[0]], clip.token(int(boxes.frame[0]))
        return f"track {boxes.track[0]} ({name}, {counted(len(boxes), 'box')} from {first})"
