"""What the database holds, as Python values."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError, with_remedy
from exchange.names import class_key
from isa_core.media.clip import FrameKey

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


class Alias(NamedTuple):
    name: str
    label: int
    former: bool


class Classes(NamedTuple):
    names: list[str]
    aliases: list[Alias]

    def spellings(self) -> list[list[str]]:
        """For each class, its name and then its aliases."""
        return [
            [name, *(alias.name for alias in self.aliases if alias.label == label)]
            for label, name in enumerate(self.names)
        ]

    def find(self, name: str) -> int:
        """The label that a name or an alias means."""
        label = self.labels().get(class_key(name))
        if label is None:
            raise IsaError(f"{name!r} is not a class. Name one of: {', '.join(self.names)}.")
        return label

    def labels(self) -> dict[str, int]:
        """By the `class_key` of every name and alias."""
        aliases = {class_key(alias.name): alias.label for alias in self.aliases}
        return {class_key(name): label for label, name in enumerate(self.names)} | aliases


class Round(NamedTuple):
    number: int
    frames: dict[FrameKey, str | None]
    """With the annotator of each, where the round is split."""
    reasons: dict[FrameKey, str]
    classes: int
    additions: int
    """How many of each the session had then."""
    published: bool
    handed_in: bool
    cut_short: bool

    @property
    def annotators(self) -> list[str]:
        return [name for name in dict.fromkeys(self.frames.values()) if name]

    def predates(self, classes: int, additions: int) -> bool:
        """Whether nobody looked for some of so many classes, or could see some of the footage."""
        return self.classes < classes or self.additions < additions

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


class Decision(NamedTuple):
    """What a person decided about a frame, a track or a conflict, without a file."""

    kind: Literal["accept", "ask", "delete", "relabel", "settle"]
    summary: str
    clip: int = 0
    position: int = 0
    """The frame that is accepted or asked for."""
    boxes: Boxes = Boxes.of()
    """The accepted boxes, or the track with `frame` set, as the person saw them."""
    label: int = 0
    """The track's new class."""
    answers: tuple[int, ...] = ()
    """Those that win a conflict."""
    after_answer: int = 0
    """The newest answer at the time."""
    number: int = 0
    beside: Boxes = Boxes.of()
    """The other objects that overlapped the track, in frame order."""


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
