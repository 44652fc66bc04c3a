"""What the database holds, as Python values."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError, with_remedy
from exchange.names import class_key
from isa_core.media.clip import FrameKey

_NO_BOXES = Boxes.of()

Role = Literal["return", "part", "accepted", "unseen", "import", "proposals", "decision"]
"""How a file was used: whole; only some of its frames; as a request whose untouched frames were
accepted; the same with no sign that anyone looked at it; imported as reviewed frames; imported as
proposals, which are nobody's answer. A frame that was accepted by a decision came in no file."""
ACCEPTANCES: tuple[Role, ...] = ("accepted", "unseen")

Empty = Literal["confirm", "skip"]
"""Whether the frames that a file lists with no boxes are empty, or were not looked at."""

AnswerKey = tuple[FrameKey, str | None]
"""A frame, and its annotator if known."""
FrameAnnotations = dict[AnswerKey, Boxes]
"""A file's boxes on each frame."""

Relation = Literal["replaces", "overrides", "disputes"]
"""Of an answer to an earlier one about its frame: it is a new version of it; it may be, so it is
used, in conflict with the other; or it may be, and is in conflict like another person's edit."""
Relations = dict[AnswerKey, dict[int, Relation]]
"""For a file's answers, by the numbers of the earlier answers."""

Skipped = dict[AnswerKey, Mapping[str, int]]
"""How many of a file's boxes could not be used, by cause."""

Effect = Literal["train", "relabel", "forget"] | None
"""What a decision makes the engine do: nothing; train on; also label all footage again at once; or
also start from a new model, as the last has learnt something wrong."""
DecisionKind = Literal[
    "accept", "confirm", "ask", "settle", "fix", "withdraw",
    "delete", "relabel", "merge", "split", "swap", "identify",
    "add_class", "absent", "merge_class", "remove_class",
    "remove_source", "zone", "remove_zone", "finish", "guide",
]  # fmt: skip
TRACK_STATEMENTS = ("merge", "split", "swap", "identify")
"""The decisions that say which boxes are one object. `identify` does so for an edited export."""


class Alias(NamedTuple):
    name: str
    label: int
    former: bool


class Classes(NamedTuple):
    """A class keeps its label for ever, so no stored box is ever touched."""

    names: list[str]
    aliases: list[Alias]
    retired: Mapping[int, int | None] = MappingProxyType({})
    """For each that is gone, the class that it was merged into, or None if it was removed."""

    def live(self) -> list[int]:
        return [label for label in range(len(self.names)) if label not in self.retired]

    def current(self) -> list[str]:
        """The names that people see."""
        return [self.names[label] for label in self.live()]

    def places(self) -> Array:
        """For each label that is not retired, its place among the `current` names."""
        return np.searchsorted(self.live(), range(len(self.names)))

    def spellings(self) -> list[list[str]]:
        """For each label, its name and then its aliases."""
        return [
            [name, *(alias.name for alias in self.aliases if alias.label == label)]
            for label, name in enumerate(self.names)
        ]

    def find(self, name: str) -> int:
        """The current class that a name or an alias means."""
        label = self.labels().get(class_key(name))
        if label is None or (label := self.retired.get(label, label)) is None:
            raise IsaError(f"{name!r} is not a class. Name one of: {', '.join(self.current())}.")
        return label

    def labels(self) -> dict[str, int]:
        """By the `class_key` of every name and alias. Files that were sent out still have those
        of retired classes, unless another class has taken them since."""
        spellings = self.spellings()
        order = [*self.retired, *self.live()]
        return {class_key(name): label for label in order for name in spellings[label]}


class Scope(NamedTuple):
    """What someone was to look for on a frame."""

    classes: frozenset[int]
    zones: frozenset[int] = frozenset()
    """The numbers of those that they were to ignore."""

    @staticmethod
    @lru_cache(1024)
    def parse(stored: str | int) -> "Scope":
        """Before format 7, a round had only the number of its classes."""
        if isinstance(stored, int):
            return Scope(frozenset(range(stored)))
        return Scope(*map(frozenset, json.loads(stored)))

    def as_text(self) -> str:
        return json.dumps(list(map(sorted, self)))


class FrameRequest(NamedTuple):
    """A frame as people were shown it: in a round, or in an export that came back with a fix."""

    number: int
    key: FrameKey
    round: int
    """0 for an export."""
    annotator: str | None
    """Whose folder it is in."""
    reason: str
    """A key of `REASONS` in selection/base.py."""
    after_answer: int
    """The newest answer at the time. An answer to this request replaces that and earlier ones."""
    was_reviewed: bool
    decision: int | None
    """The `ask` that it is for."""
    scope: Scope
    boxes: Boxes


class Round(NamedTuple):
    number: int
    requests: dict[FrameKey, FrameRequest]
    """Without those that were cancelled."""
    waiting: list[FrameKey]
    """Its frames that have had no answer."""
    annotators: list[str]
    """Those who have a folder in it."""
    classes: int
    additions: int
    """How many of each the session had then."""
    published: bool
    handed_in: bool
    cut_short: bool

    def check_share(self, annotator: str | None) -> None:
        if annotator and annotator not in self.annotators:
            names = ", ".join(self.annotators)
            remedy = f"Name one of: {names}." if names else "It is not split, so name nobody."
            raise IsaError(f"Round {self.number} has no folder for {annotator!r}. {remedy}")

    def spelling(self, annotator: str | None) -> str | None:
        """The name as this round has it, whatever its letter case or Unicode form."""
        names = {class_key(name): name for name in self.annotators}
        return annotator and names.get(class_key(annotator), annotator)


class Sender(NamedTuple):
    """How a file was submitted."""

    sent_as: str
    annotator: str | None = None
    overrules: bool = False
    empty: Empty | None = None


class Return(NamedTuple):
    """A file that was ingested."""

    sent_as: str
    digest: str
    copy: str
    overrules: bool
    role: Role


Marks = tuple[int, ...]
"""An answer's `Edits`, and then the `Counts` of its audit. They are computed when it is stored,
since `status` has no time to match the boxes of thousands of frames."""


class Answer(NamedTuple):
    """One file's boxes on one frame."""

    boxes: Boxes
    file: Return
    annotator: str | None
    number: int
    marks: Marks | None = None
    relations: Mapping[int, Relation] = MappingProxyType({})
    skipped: Mapping[str, int] = MappingProxyType({})
    request: int = 0
    """The number of the one that it answers, if any."""
    scope: Scope | None = None
    """None before format 7."""
    shown: FrameRequest | None = None
    """That request, once it has been looked up."""

    @property
    def proposed(self) -> Boxes:
        return self.shown.boxes if self.shown else _NO_BOXES


class AnswerContext(NamedTuple):
    """What a new answer is to."""

    request: FrameRequest | None
    """An export's has the number 0 until it is stored."""
    scope: Scope


class Decision(NamedTuple):
    """What a person decided without a file. Each kind uses a few of the fields."""

    kind: DecisionKind
    summary: str
    clip: int = 0
    position: int = 0
    """The frame that is accepted or asked for. For `finish`, the round that it ends."""
    boxes: Boxes = _NO_BOXES
    """The accepted boxes, or those of the tracks with `frame` set, as the person saw them."""
    label: int = 0
    """The track's new class, or the class that it is about."""
    answers: Sequence[int] = ()
    """Those that win a conflict, are withdrawn, or came in an edited export."""
    after_answer: int = 0
    """The newest answer at the time."""
    number: int = 0
    beside: Boxes = _NO_BOXES
    """The other objects that overlapped the track, or the boxes that a merge makes double."""
    after_request: int = 0
    """The newest request at the time."""
    before: Boxes = _NO_BOXES
    """Boxes of the tracks under their earlier ids, which undoing it restores."""
    cancels: Sequence[int] = ()
    """Decisions: the acceptances that are withdrawn, or the zone that is removed."""
    into: int = 0
    absent: bool = False
    """The frames that are reviewed so far have no object of the class."""
    points: Sequence[Sequence[float]] = ()
    text: str = ""
    """The guide, the `Scope` of an accepted frame, or the settings at a `finish`."""


class TrainingRecord(NamedTuple):
    """The session as it was at the last training."""

    revision: int
    annotation_version: int
    answer: int
    """The id of the newest answer in use."""
    reviews: int
    model: str | None
    """A folder's name in models/, unless the model knows no class."""


class ChunkVersion(NamedTuple):
    """What a chunk's labels were computed from."""

    annotation_version: int
    reviews: int
    """In the whole session."""
    basis: str
    """A digest of the reviews in it and beside it."""


class ChunkLabels(NamedTuple):
    boxes: Boxes
    """In frame order, and also on the frame after it. Its tracks count from 1."""
    cuts: Sequence[int] = ()
    embeddings: Array = np.zeros(0)
    """(images, channels), for unrelated images."""
    scanned: Sequence[int] = ()
    """The positions of a clip's frames that were not skipped. They are not stored."""


class Problem(NamedTuple):
    """Something in a submitted file that a person must attend to."""

    kind: Literal["file", "class", "empty", "stray", "draft", "notice"]
    """Refused for an error, for an unknown class, for frames that may be unopened, or for unticked
    edits outside the rounds' folders; with edits that were never submitted; or in use, but for
    something that it leaves out."""
    path: str
    cause: str
    remedy: str
    unknown: str | None = None
    nearest: str | None = None
    """The first unknown class, and the session's that is most like it."""

    @property
    def is_refusal(self) -> bool:
        return self.kind not in ("draft", "notice")

    @property
    def advice(self) -> str:
        return with_remedy(self.cause, self.remedy)

    @property
    def message(self) -> str:
        return f"{self.path}: {self.advice}"
