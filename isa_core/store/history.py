"""People's work as it stands: every request, answer and decision, resolved."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.amendments import Amendments
from isa_core.store.decisions import Reviews, amend_reviews
from isa_core.store.records import Answer, Decision, FrameRequest, Return, Scope
from isa_core.store.reviews import Review, settle, winners
from isa_core.store.tables import Tables
from isa_core.store.track_hints import Identities, stated_identities


@dataclass(frozen=True)
class History:
    """It has no reviews of removed clips. Its boxes are as the `amendments` show them."""

    amendments: Amendments
    requests: dict[FrameKey, list[FrameRequest]]
    """Those of the rounds, oldest first."""
    reviews: Reviews
    decisions: list[Decision]
    """Those in effect: not undone, and not overruled by a later answer."""
    answered: frozenset[int]
    """The requests that have had an answer, even if it was withdrawn."""
    withdrawn_answers: dict[FrameKey, list[Answer]]
    early_requests: int

    @classmethod
    def read(cls, tables: Tables) -> "History":
        amendments, every, answers = tables.amendments(), tables.requests(), tables.answers()
        requests: dict[FrameKey, list[FrameRequest]] = defaultdict(list)
        for request in (request for request in every.values() if request.round):
            boxes = amendments.visible(request.boxes, request.key.clip)
            requests[request.key].append(
                request if boxes is request.boxes else request._replace(boxes=boxes)
            )
        answered = frozenset(_answered(requests, answers, every, amendments))
        chosen, reviews, withdrawn = winners(amendments.decisions), {}, {}
        for key, history in answers.items():
            standing = [a for a in history if a.number not in amendments.withdrawn]
            if len(standing) < len(history):
                withdrawn[key] = [a for a in history if a.number in amendments.withdrawn]
            if standing and key.clip not in amendments.removed_clips:
                reviews[key] = settle([_merged(a, every, amendments) for a in standing], chosen)
        reviews, decisions = amend_reviews(reviews, amendments)
        if amendments.retired or amendments.zones:
            reviews = {
                key: _visible(review, key.clip, amendments) for key, review in reviews.items()
            }
        reviews |= _incomplete(reviews, amendments)
        return cls(
            amendments,
            dict(requests),
            reviews,
            decisions,
            answered,
            withdrawn,
            tables.early_requests(),
        )

    @cached_property
    def cancelled(self) -> frozenset[int]:
        """The requests that have no answer, and need none any more."""
        amendments = self.amendments
        asks = {decision.number for decision in amendments.of_kind("ask")}
        finished = {decision.position for decision in amendments.of_kind("finish")}

        def is_needed(request: FrameRequest) -> bool:
            if request.round in finished:
                return False
            if request.decision:
                return request.decision in asks
            review = self.reviews.get(request.key)
            return not request.was_reviewed or bool(review and not review.is_complete)

        return frozenset(
            request.number
            for key, requests in self.requests.items()
            for request in requests
            if key.clip in amendments.removed_clips
            or not (request.number in self.answered or is_needed(request))
        )

    @cached_property
    def by_round(self) -> dict[int, dict[FrameKey, FrameRequest]]:
        found: dict[int, dict[FrameKey, FrameRequest]] = defaultdict(dict)
        for key in sorted(self.requests):
            for request in self.requests[key]:
                found[request.round][key] = request
        return found

    @cached_property
    def latest(self) -> dict[FrameKey, FrameRequest]:
        """Of each frame's requests that were not cancelled."""
        every = (request for own in self.requests.values() for request in own)
        return {request.key: request for request in every if request.number not in self.cancelled}

    @cached_property
    def proposals(self) -> dict[FrameKey, Boxes]:
        return {key: request.boxes for key, request in self.latest.items()}

    @cached_property
    def withdrawn(self) -> frozenset[FrameKey]:
        """The requested frames that are unreviewed again."""
        answered = (key for key, one in self.latest.items() if one.number in self.answered)
        return frozenset(answered).difference(self.reviews)

    @cached_property
    def asked(self) -> frozenset[FrameKey]:
        """The frames that count against the budget."""
        every = (request for own in self.requests.values() for request in own)
        first = (r.key for r in every if not r.was_reviewed and r.number not in self.cancelled)
        return frozenset(first) - self.withdrawn

    @cached_property
    def identities(self) -> list[Identities]:
        lasting = (
            r for own in self.requests.values() for r in own if r.number > self.early_requests
        )
        return stated_identities(self.reviews, list(lasting), self.decisions)


def _answered(
    requests: dict[FrameKey, list[FrameRequest]],
    answers: dict[FrameKey, list[Answer]],
    every: dict[int, FrameRequest],
    amendments: Amendments,
) -> Iterator[int]:
    """A late fix in an earlier round's folder is no answer to a later round."""
    accepting = (
        d for d, undone in amendments.log if d.kind in ("accept", "confirm") and not undone
    )
    accepted = {FrameKey(d.clip, d.position): d.after_request for d in accepting}
    for key, own in requests.items():
        for request in own:
            later = (a for a in answers.get(key, ()) if a.number > request.after_answer)
            rounds = (every[a.request].round if a.request else 0 for a in later)
            if accepted.get(key, 0) >= request.number or any(
                not number or number >= request.round for number in rounds
            ):
                yield request.number


def _merged(answer: Answer, requests: dict[int, FrameRequest], amendments: Amendments) -> Answer:
    """With its request, and both under today's classes."""
    request = requests.get(answer.request)
    if (boxes := amendments.merged(answer.boxes)) is not answer.boxes:
        answer = answer._replace(boxes=boxes, marks=None)
    if request and (boxes := amendments.merged(request.boxes)) is not request.boxes:
        answer, request = answer._replace(marks=None), request._replace(boxes=boxes)
    return answer._replace(shown=request)


def _visible(review: Review, clip: int, amendments: Amendments) -> Review:
    answer, boxes, proposed = review[:3]
    returned, shown = (amendments.visible(own, clip) for own in (answer.boxes, proposed))
    if returned is not answer.boxes or shown is not proposed:
        answer = answer._replace(boxes=returned, marks=None)
    boxes = returned if boxes is review.answer.boxes else amendments.visible(boxes, clip)
    return review._replace(answer=answer, boxes=boxes, proposed=shown)


def _incomplete(reviews: Reviews, amendments: Amendments) -> Reviews:
    """Those that say nothing of some class, or of where a zone used to be."""
    absences = [d for d in amendments.of_kind("add_class", "absent") if d.absent]
    in_effect = {zone.number for zones in amendments.zones.values() for zone in zones}
    found, drawn = {}, defaultdict[Return, set[int]](set)
    for key, review in reviews.items():
        answer, scope = review.answer, _scope(review.answer, amendments)
        if scope.classes >= amendments.live and scope.zones <= in_effect:
            continue
        if answer.scope is None and not drawn:  # its file knew the classes that it has boxes of
            for other in reviews.values():
                drawn[other.answer.file].update(other.answer.boxes.objects.label.tolist())
        absent = (d.label for d in absences if review.moment < (d.after_answer, d.number))
        known = {*scope.classes, *absent, *(() if answer.scope else drawn[answer.file])}
        zones = tuple(amendments.every_zone[n] for n in sorted(scope.zones - in_effect))
        found[key] = review._replace(
            unreviewed_classes=amendments.unreviewed_classes(known), unreviewed_zones=zones
        )
    return found


def _scope(answer: Answer, amendments: Amendments) -> Scope:
    return answer.scope or (answer.shown.scope if answer.shown else amendments.original_scope)
