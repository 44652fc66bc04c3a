"""A snapshot of the session, as of one transaction."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from exchange.boxes import Boxes
from isa_core.media.clip import Chunk, FrameKey
from isa_core.store.decisions import Reviews, amend_reviews
from isa_core.store.records import ChunkVersion, Decision, Round, TrainingRecord
from isa_core.store.reviews import Review, settle, winners
from isa_core.store.tables import Tables


@dataclass(frozen=True)
class SessionState:
    rounds: list[Round]
    proposals: dict[FrameKey, Boxes]
    reviews: dict[FrameKey, Review]
    decisions: list[Decision]
    """Those in force: not undone, and not overruled by a later answer."""
    classes: int
    additions: int
    annotation_version: int
    """Grows with every answer or decision that changes the training set."""
    trained: TrainingRecord | None
    chunk_versions: dict[Chunk, ChunkVersion]
    frames: int

    @classmethod
    def read(cls, tables: Tables) -> "SessionState":
        footage, labels = tables.footage, tables.labels
        counts = len(tables.classes().names), footage.additions(), tables.annotation_version()
        labelled = labels.trained(), labels.chunk_versions(), footage.frames()
        return cls(tables.rounds(), *tables.cached(_settled), *counts, *labelled)

    @property
    def revision(self) -> int:
        """Also grows with the footage."""
        return self.annotation_version + self.additions

    @property
    def model_is_current(self) -> bool:
        return self.trained is not None and self.trained.revision == self.revision

    @property
    def labels_are_current(self) -> bool:
        """For every frame."""
        versions, now = self.chunk_versions.items(), self.annotation_version
        current = sum(len(chunk.frames) for chunk, v in versions if v.annotation_version == now)
        return self.model_is_current and current == self.frames

    @property
    def unlabelled_frames(self) -> int:
        """Those that have no boxes only because neither the engine nor anyone has seen them."""
        seen = sum(not self.is_labelled(key) for key in {*self.proposals, *self.reviews})
        return self.frames - seen - sum(len(chunk.frames) for chunk in self.chunk_versions)

    def has_boxes(self, key: FrameKey) -> bool:
        """Whether the model has labelled it, even if it found nothing."""
        return key in self.proposals or self.is_labelled(key)

    def is_labelled(self, key: FrameKey) -> bool:
        return self._version_at(key) is not None

    def predates_answers(self, key: FrameKey) -> bool:
        """Whether the frame's boxes were made before the model was trained on any answer."""
        if version := self._version_at(key):
            return not version.annotation_version
        return bool(self.rounds) and key in self.rounds[0].frames

    def _version_at(self, key: FrameKey) -> ChunkVersion | None:
        after = bisect_right(self._starts, key)
        if after > 0 and self._chunks[after - 1].has(key):
            return self.chunk_versions[self._chunks[after - 1]]
        return None

    @cached_property
    def _chunks(self) -> list[Chunk]:
        return list(self.chunk_versions)

    @cached_property
    def _starts(self) -> list[FrameKey]:
        return [FrameKey(clip, frames.start) for clip, frames in self.chunk_versions]

    @property
    def open_round(self) -> Round | None:
        """The round that still waits for people."""
        last = self.rounds[-1] if self.rounds else None
        return last if last and not last.cut_short and self.unreviewed(last) else None

    def unreviewed(self, round_: Round) -> list[FrameKey]:
        return [key for key in round_.frames if key not in self.reviews]

    def requested_frames(self) -> set[FrameKey]:
        """Frames that a person wants in the next round."""
        wanted = {FrameKey(d.clip, d.position) for d in self.decisions if d.kind == "ask"}
        return {key for key in wanted if key not in self.proposals and key not in self.reviews}


def _settled(tables: Tables) -> tuple[dict[FrameKey, Boxes], Reviews, list[Decision]]:
    proposals, decisions = tables.proposals(), tables.decisions()
    chosen = winners(decisions)
    nothing = Boxes.of()  # was proposed for an imported frame
    reviews = {
        key: settle(history, proposals.get(key, nothing), chosen)
        for key, history in tables.answers().items()
    }
    return proposals, *amend_reviews(reviews, decisions)
