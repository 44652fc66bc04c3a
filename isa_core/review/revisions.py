"""Whether a returned file is a new version of an earlier one, or someone else's work.

A name does not tell: browsers give each download a new one, and two people may both save
`labels.json`. Content does, since a new version keeps edits of the old one. Where neither is
certain, the frames that differ become a conflict.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exchange.boxes import Boxes
from exchange.names import names_a_frame
from isa_core.matching import unmatched_rows
from isa_core.media.clip import FrameKey
from isa_core.store.edits import same, unmoved
from isa_core.store.records import (
    Answer,
    AnswerContext,
    AnswerKey,
    FrameAnnotations,
    Relation,
    Relations,
    Sender,
)
from isa_core.store.reviews import live_answers, winners
from isa_core.store.tables import Tables

_VERSION_WORD = re.compile(r"v?\d+|[0-9a-f]{8}|copy|new|fix|fixed|final|corrected|confirmed")
"""What browsers, editors and people add to a name. Label Studio adds eight hex digits."""
_RESAVE_TOLERANCE = 0.05
"""Pixels by which a corner may differ when an editor writes it again."""
_DRAWN_KEPT, _DELETIONS_KEPT = 0.25, 0.5
"""The fractions of a file's edits that a new version of it keeps. Two people rarely draw the very
same box, but often delete the same one."""


class _Pair(NamedTuple):
    """What an earlier file and the new one say about a frame."""

    entry: AnswerKey
    old: Answer
    new: Boxes
    proposed: Boxes

    @property
    def restores(self) -> bool:
        return same(self.new, self.proposed)


def in_order_of_saving(paths: Iterable[Path]) -> list[Path]:
    """Keeps the order, but puts `export.json` before `export (1).json`."""
    families: dict[object, list[Path]] = defaultdict(list)
    for path in paths:
        families[_family(path.as_posix())].append(path)
    ordered = (sorted(own, key=lambda path: _numbers(path.as_posix())) for own in families.values())
    return [path for own in ordered for path in own]


def relate(
    tables: Tables,
    annotations: FrameAnnotations,
    contexts: Mapping[FrameKey, AnswerContext],
    sender: Sender,
    is_copy: bool,
) -> Relations:
    """Only where the plain rules of `settle` would be wrong. `is_copy`: it was ingested before."""
    shown = {key: context.request for key, context in contexts.items() if context.request}
    amendments = tables.amendments()
    histories = {
        key: [
            a
            for a in own
            if a.number > shown[key].after_answer and a.number not in amendments.withdrawn
        ]
        for key, own in tables.answers(frames={key for key, _ in annotations}).items()
    }
    if not histories:
        return {}
    chosen = winners(amendments.decisions)
    relations: Relations = defaultdict(dict)
    proposals = {key: request.boxes for key, request in shown.items()}
    files: dict[str, list[_Pair]] = defaultdict(list)
    for entry, new in annotations.items():
        history = [a for a in histories.get(entry[0], []) if a.annotator == entry[1]]
        latest = {answer.file.sent_as: answer for answer in history}
        for old in live_answers(histories.get(entry[0], []), chosen):
            if old.annotator != entry[1] or old.file.role not in ("return", "part"):
                continue
            if old is latest[old.file.sent_as]:
                files[old.file.sent_as].append(_Pair(entry, old, new, proposals[entry[0]]))
            elif old.file.sent_as == sender.sent_as and not same(old.boxes, new):
                relations[entry][old.number] = "disputes"  # another person's, under this name
    edited = {entry for entry, new in annotations.items() if not same(new, proposals[entry[0]])}
    for name, pairs in files.items():
        for pair, relation in _relations(name, sender.sent_as, pairs, edited, is_copy):
            relations[pair.entry][pair.old.number] = relation
    return relations


def _relations(
    old_name: str, name: str, pairs: list[_Pair], edited: set[AnswerKey], is_copy: bool
) -> Iterator[tuple[_Pair, Relation]]:
    differing = [pair for pair in pairs if not same(pair.old.boxes, pair.new)]
    lost = [pair for pair in differing if not same(pair.old.boxes, pair.proposed)]
    is_sidecar = names_a_frame(PurePosixPath(name).name) and len(pairs) == 1
    if old_name == name and is_sidecar:  # an editor shows the file that it saves over
        return
    if _family(old_name) != _family(name):
        if _kept_drawn(pairs) >= _DRAWN_KEPT:
            yield from ((pair, "overrides") for pair in lost if pair.restores)
    elif _numbers(name) < _numbers(old_name):  # it may have been saved first
        yield from ((pair, "disputes") for pair in differing)
    elif is_copy and old_name != name:
        yield from ((pair, "overrides") for pair in differing)
    elif _kept_drawn(pairs) >= _DRAWN_KEPT or _kept_deletions(pairs) >= _DELETIONS_KEPT:
        yield from ((pair, "replaces") for pair in pairs if old_name != name)
    elif len(lost) == 1 and edited <= {lost[0].entry} | _agreeing(pairs, differing):
        # Its one change is to the one frame, as when someone fixes their own mistake.
        yield from ((pair, "overrides") for pair in lost if pair.restores)
    else:
        yield from ((pair, "disputes") for pair in lost)


def _agreeing(pairs: list[_Pair], differing: list[_Pair]) -> set[AnswerKey]:
    return {pair.entry for pair in pairs} - {pair.entry for pair in differing}


def _kept_drawn(pairs: list[_Pair]) -> float:
    """The fraction of the earlier file's drawn and moved boxes that the new one has too."""
    drawn = [(_not_in(pair.proposed, pair.old.boxes), pair.new) for pair in pairs]
    kept = sum(len(unmoved(boxes, new, _RESAVE_TOLERANCE)[0]) for boxes, new in drawn)
    return kept / max(1, sum(len(boxes) for boxes, _ in drawn))


def _kept_deletions(pairs: list[_Pair]) -> float:
    """For an earlier file in which nothing was drawn: the fraction of its edited frames that the
    new one has too."""
    if any(len(_not_in(pair.proposed, pair.old.boxes)) for pair in pairs):
        return 0.0
    edited = [pair for pair in pairs if not same(pair.old.boxes, pair.proposed)]
    return sum(same(pair.old.boxes, pair.new) for pair in edited) / len(edited) if edited else 1.0


def _not_in(proposed: Boxes, boxes: Boxes) -> Boxes:
    return boxes[unmatched_rows(len(boxes), unmoved(proposed, boxes)[1])]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(\.[a-z]+)+$", "", name.casefold()))


def _family(name: str) -> tuple[str, ...]:
    """Equal for `done/export.json` and `done/export (1).json`, and for two times of export."""
    return tuple(word for word in _words(name) if not _VERSION_WORD.fullmatch(word))


def _numbers(name: str) -> list[int]:
    return [int(word.lstrip("v")) for word in _words(name) if re.fullmatch(r"v?[0-9]+", word)]
