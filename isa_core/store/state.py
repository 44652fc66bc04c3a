"""A snapshot of the session, as of one transaction."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import eq

from exchange.boxes import Boxes
from isa_core.media.clip import Chunk, Clip, FrameKey
from isa_core.store.decisions import Reviews
from isa_core.store.history import History
from isa_core.store.records import ChunkVersion, Decision, Round, TrainingRecord
from isa_core.store.tables import Tables


@dataclass(frozen=True)
class SessionState:
    history: History
    rounds: list[Round]
    reviews: Reviews
    clips: Sequence[Clip]
    missing: frozenset[int]
    """The clips whose footage is not there, unless that is all of them."""
    additions: int
    annotation_version: int
    """Grows with every answer or decision that changes the training set."""
    relabel_before: int
    forget_before: int
    """Labels of an earlier `annotation_version` are much outdated, and such a model is not to be
    trained on."""
    has_imported_proposals: bool
    trained: TrainingRecord | None
    chunk_versions: dict[Chunk, ChunkVersion]

    @classmethod
    def read(cls, tables: Tables) -> "SessionState":
        history, clips = tables.cached(History.read), tables.clips
        present = [clip for clip in clips if len(clip)]
        missing = frozenset(clip.number for clip in present if not clip.path.exists())
        versions = tables.labels.chunk_versions().items()
        return cls(
            history,
            [_round(history, *row) for row in tables.round_rows()],
            history.reviews,
            clips,
            missing if len(missing) < len(present) else frozenset(),
            tables.footage.additions(),
            tables.annotation_version(),
            *tables.resets(),
            tables.has_imported_proposals(),
            tables.labels.trained(),
            {chunk: version for chunk, version in versions if len(clips[chunk.clip])},
        )

    @cached_property
    def available(self) -> "SessionState":
        """As the engine sees it: the missing clips are as if they had been removed."""
        if not (missing := self.missing):
            return self
        return replace(
            self,
            reviews={key: one for key, one in self.reviews.items() if key.clip not in missing},
            clips=[
                replace(c, frames=(), span=None) if c.number in missing else c for c in self.clips
            ],
            chunk_versions={c: v for c, v in self.chunk_versions.items() if c.clip not in missing},
        )

    @property
    def proposals(self) -> dict[FrameKey, Boxes]:
        """Of each frame's latest request."""
        return self.history.proposals

    @property
    def decisions(self) -> list[Decision]:
        return self.history.decisions

    @property
    def classes(self) -> int:
        """How many labels there are, retired ones too."""
        return self.history.amendments.classes

    @cached_property
    def frames(self) -> int:
        return sum(map(len, self.clips))

    @cached_property
    def asked(self) -> set[FrameKey]:
        """The frames that count against the budget."""
        return set(filter(self.has, self.history.asked))

    @cached_property
    def incomplete(self) -> Reviews:
        return {key: review for key, review in self.reviews.items() if not review.is_complete}

    @property
    def has_answers(self) -> bool:
        return bool(self.reviews) or self.has_imported_proposals

    def has(self, key: FrameKey) -> bool:
        return bool(len(self.clips[key.clip]))

    def outdates(self, round_: Round) -> bool:
        """Whether nobody looked for one of the classes in it, or could see some of the footage."""
        return (
            round_.classes <= max(self.history.amendments.live) or round_.additions < self.additions
        )

    @property
    def revision(self) -> int:
        """Also grows with the footage."""
        return self.annotation_version + self.additions

    def is_as(self, earlier: "SessionState") -> bool:
        """Whether people's work, their decisions and the footage are all the same."""
        logs = ([undone for _, undone in s.history.amendments.log] for s in (self, earlier))
        sizes = (list(map(len, state.clips)) for state in (self, earlier))
        return self.revision == earlier.revision and eq(*logs) and eq(*sizes)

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
        seen = sum(
            not self.is_labelled(k) for k in filter(self.has, {*self.proposals, *self.reviews})
        )
        return self.frames - seen - sum(len(chunk.frames) for chunk in self.chunk_versions)

    def has_boxes(self, key: FrameKey) -> bool:
        """Whether the model has labelled it, even if it found nothing."""
        return key in self.proposals or self.is_labelled(key)

    def is_labelled(self, key: FrameKey) -> bool:
        return self._version_at(key) is not None

    def predates_answers(self, key: FrameKey) -> bool:
        """Whether the frame's boxes were made before the model was trained on any answer."""
        if version := self._version_at(key):
            return not (
                version.reviews or (self.has_imported_proposals and version.annotation_version)
            )
        return key in self.proposals and self.history.latest[key].round == 1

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
        return last if last and last.waiting and not last.cut_short else None

    def reviews_in(self, round_: Round) -> Reviews:
        """Its frames as they were reviewed in it, whatever a later round made of them."""
        answered = (r for r in round_.requests.values() if r.number in self.history.answered)
        own = (
            (r.key, review.answering(r)) for r in answered if (review := self.reviews.get(r.key))
        )
        return {key: review for key, review in own if review}

    def requested_frames(self) -> dict[FrameKey, int]:
        """Those that a person wants in the next round, each with the number of that decision."""
        requests, wanted = self.history.requests, {}
        for decision in (decision for decision in self.decisions if decision.kind == "ask"):
            review = self.reviews.get(key := FrameKey(decision.clip, decision.position))
            is_done = review and review.moment > (decision.after_answer, decision.number)
            is_sent = any(r.number > decision.after_request for r in requests.get(key, ()))
            if self.has(key) and not (is_done or is_sent):
                wanted[key] = decision.number
        return wanted

    def due_again(self) -> list[FrameKey]:
        """The incomplete frames, but for those that were requested as they are and left undone."""

        def is_sent(key: FrameKey) -> bool:
            request, review = self.history.latest.get(key), self.reviews[key]
            if not request or request.number in self.history.answered:
                return False
            zones = (zone.number for zone in review.unreviewed_zones)
            return (
                review.unreviewed_classes <= request.scope.classes
                and request.scope.zones.isdisjoint(zones)
            )

        return [key for key in sorted(self.incomplete) if not is_sent(key)]


def _round(history: History, number: int, classes: int, additions: int, *flags: int) -> Round:
    every = history.by_round.get(number, {})
    requests = {key: one for key, one in every.items() if one.number not in history.cancelled}
    waiting = [key for key, one in requests.items() if one.number not in history.answered]
    annotators = list(filter(None, dict.fromkeys(one.annotator for one in every.values())))
    return Round(number, requests, waiting, annotators, classes, additions, *map(bool, flags))
