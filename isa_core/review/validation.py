"""Which of the frames that a file lists count as reviewed."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from exchange import returns
from exchange.boxes import Boxes
from exchange.companions import REQUEST
from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import class_key, names_a_frame
from exchange.submission import Submission
from isa_core.media.clip import FrameKey
from isa_core.review import plausibility
from isa_core.review.parsing import Listing, merge
from isa_core.review.reading import Reading, SubmissionReader
from isa_core.store.edits import EXACT, ROUNDING, same, unchanged
from isa_core.store.records import AnswerContext, Decision, FrameAnnotations, Scope, Sender, Skipped
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

Counting = Literal["ticks", "edits", "changes"]
"""What counts in a file that was saved in place: only a ticked sidecar; real edits too, when a
round ends early; any change at all, once the round is submitted."""


class Untouched(BadFile):
    """It holds nothing but what a request sent out."""

    def __init__(self, frames: Collection[FrameKey]) -> None:
        super().__init__(
            "it is the request as it was sent out, with nothing saved or ticked in it.",
            "Send the corrected copy in its place. If every proposal is right, pass this one to "
            "`isa submit --yes`.",
        )
        self.frames = frozenset(frames)


class Misplaced(BadFile):
    """It has unticked edits, and lies where no `DONE` will ever submit them."""


class Validated(NamedTuple):
    annotations: FrameAnnotations
    whole: bool = True
    """Every frame that the file lists is among them."""
    drafts: frozenset[FrameKey] = frozenset()
    """Frames with edits that do not count yet, and are in no answer."""
    error: BadFile | None = None
    """Why a draft could not be used as it is."""
    unseen: FrameAnnotations = {}  # noqa: RUF012 (never changed)
    """Frames that it accepts as proposed, with no sign that their annotator looked."""
    skipped: Skipped = {}  # noqa: RUF012
    contexts: Mapping[FrameKey, AnswerContext] = {}
    regroupings: Sequence[Decision] = ()
    withdrawn: int = 0
    """How many frames were left out, as they only repeat an answer that was withdrawn."""


class SubmissionValidator:
    """Validates submissions against one snapshot of the session. Raises `BadFile`."""

    def __init__(self, workspace: Workspace, state: SessionState, sent: set[str]) -> None:
        self._sent = sent
        self._workspace, self._state = workspace, state
        self.reader = SubmissionReader(workspace, state)

    def submitted(
        self, submission: Submission, sender: Sender, confirmed: bool = False
    ) -> Validated:
        """For a file in `done/`, or named to `submit`: every frame that it lists, or of
        an export those that were changed.

        A request that nobody has touched counts only if that is `confirmed`, or under a `DONE`.
        """
        (listings, listed, regroupings), done = self._parse(submission, sender)
        if not listed:
            raise BadFile(
                "it lists no image that was checked.",
                "Export it again with the images that you checked (in Label Studio: submitted).",
            )
        if listings and not any(map(self._is_saved, listings)) and not (done or confirmed):
            raise Untouched([one.key for one in listings])
        validated = self.validated(self._reviewed(listings, done), submission, sender)
        return validated._replace(regroupings=regroupings)

    def stray(self, submission: Submission, sender: Sender) -> Validated:
        """For a file or folder outside the rounds' folders, where people also keep copies that
        they are still working on: exports and ticks count, and a `DONE` in it."""
        (listings, _, regroupings), done = self._parse(submission, sender)
        certain = []
        for one in listings:
            path, saved = one.member.path, self._is_saved(one)
            is_draft = one.image.marked is False or path.name == REQUEST
            if (saved and not is_draft) or any(map(path.is_relative_to, done)):
                certain.append(one)
            elif saved and self.drafts([one]):
                submit = self._workspace.command("submit", self._workspace.root / sender.sent_as)
                raise Misplaced(
                    "it is outside the rounds' folders, and has edits that are not ticked as "
                    f"reviewed, as on {self._workspace.token(one.key)}.",
                    f"If the work in it is finished, run {submit}",
                )
        return self.validated(certain, submission, sender)._replace(regroupings=regroupings)

    def in_place(self, submission: Submission, sender: Sender, counting: Counting) -> Validated:
        members = returns.parse(submission).members
        is_sidecar = names_a_frame(submission.name) and not submission.is_zip
        images = [image for member in members for image in member.document.pictures]
        if is_sidecar and all(image.marked for image in images):
            return self.validated(self.read(members, sender.sent_as), submission, sender)
        if counting == "ticks":
            try:
                listings = self.read(members, sender.sent_as)
            except BadFile as error:
                return Validated({}, False, error=error)
            return Validated({}, False, frozenset(self.drafts(listings)))
        listings = self.read(members, sender.sent_as)
        with self._workspace.reading() as tables:
            earlier = tables.answers(sender.sent_as)  # reverting to the proposals undoes these
        tolerance = ROUNDING if counting == "edits" else EXACT
        changed = [
            one
            for one in listings
            if one.key in earlier or _lost(one) or self._is_edit(one, tolerance)
        ]
        validated = self.validated(changed, submission, sender)
        return validated._replace(whole=len(changed) == len(listings))

    def untouched(
        self, request: Submission, among: Collection[FrameKey], sender: Sender
    ) -> Validated:
        """The frames that submitting a round accepts as proposed."""
        listings = self.read(returns.parse(request).members, sender.sent_as)
        left = [one for one in listings if one.key in among and not self._is_edit(one, EXACT)]
        annotations = {(one.key, sender.annotator): one.boxes for one in left}
        return Validated(annotations, contexts=self._contexts(left))

    def has_edits(self, submission: Submission, name: str) -> bool:
        listings = self.read(returns.parse(submission).members, name)
        return any(self._is_edit(listing, ROUNDING) for listing in listings)

    def drafts(self, listings: list[Listing]) -> dict[FrameKey, Boxes]:
        """The edited frames that match no stored answer."""
        edited = (one for one in listings if self._is_edit(one, ROUNDING))
        return {one.key: one.boxes for one in edited if not self._is_answer(one)}

    def read(
        self, members: list[returns.Member], name: str, skip_unknown: bool = False
    ) -> list[Listing]:
        return self.reader.read(members, name, skip_unknown).listings

    def _parse(self, submission: Submission, sender: Sender) -> tuple[Reading, list[PurePosixPath]]:
        members, done, *_ = returns.parse(submission)
        if digest(submission.content) in self._sent:  # a pack, whose drafts were not submitted
            members = [member._replace(digest=digest(submission.content)) for member in members]
        return self.reader.read(members, sender.sent_as), done

    def validated(
        self, listings: list[Listing], submission: Submission, sender: Sender
    ) -> Validated:
        listed = len(listings)
        listings = [one for one in listings if sender.overrules or not self._was_withdrawn(one)]
        shares = {_share_of(one) for one in listings if self._is_saved(one)}
        seen, unseen = (
            [one for one in listings if (_share_of(one) in shares) == is_seen]
            for is_seen in (True, False)
        )
        annotations = self._annotations(seen, submission, sender)
        lost = {one.key: _lost(one) for one in seen if _lost(one)}
        return Validated(
            annotations,
            unseen=self._annotations(unseen, submission, sender),
            skipped={entry: lost[entry[0]] for entry in annotations if entry[0] in lost},
            contexts=self._contexts(listings),
            withdrawn=listed - len(listings),
        )

    def _reviewed(self, listings: list[Listing], done: list[PurePosixPath]) -> list[Listing]:
        """A zipped round folder lists every frame, looked at or not.

        If ticks or an export in it say which were checked, the untouched rest counts only under
        a `DONE`. Nor does the folder of an annotator who, unlike others, changed nothing in it.
        """
        saved = list(map(self._is_saved, listings))
        ticked = [self._is_saved(one) and one.image.marked is not False for one in listings]
        edited = [self._is_saved(one) and self._is_edit(one, ROUNDING) for one in listings]
        owners = [_share_of(one) for one in listings]
        active = set(compress(owners, edited)) or set(compress(owners, saved)) or set(owners)
        if any(ticked) or done:
            active = set()
        return [
            one
            for one, tick, edit, owner in zip(listings, ticked, edited, owners, strict=True)
            if edit or tick or owner in active or any(map(one.member.path.is_relative_to, done))
        ]

    def _is_saved(self, listing: Listing) -> bool:
        return listing.member.digest not in self._sent

    def _is_edit(self, listing: Listing, tolerance: float) -> bool:
        """A file may have been written before a change of the classes or the zones."""
        boxes = self._state.history.amendments.visible(listing.boxes, listing.key.clip)
        return not (listing.shown.round and unchanged(listing.proposed, boxes, tolerance))

    def _was_withdrawn(self, listing: Listing) -> bool:
        """An editor's project keeps a frame's boxes, and exports them with every later round."""
        answers = self._state.history.withdrawn_answers.get(listing.key, ())
        since = listing.shown.after_answer
        return any(a.number > since and same(a.boxes, listing.boxes) for a in answers)

    def _contexts(self, listings: list[Listing]) -> dict[FrameKey, AnswerContext]:
        """A class that came after a request counts as looked for if the file has it, or if its
        annotator has drawn it in that round."""
        amendments, found = self._state.history.amendments, {}
        named, drawn = frozenset[int]().union(*{one.named for one in listings}), {}
        for one in listings:
            classes, share = (one.shown.scope.classes & amendments.live) | named, _share_of(one)
            if one.shown.round and not classes >= amendments.live:
                if share not in drawn:
                    with self._workspace.reading() as tables:
                        drawn[share] = tables.classes_drawn(*share)
                classes |= drawn[share]
            zones = one.shown.scope.zones | amendments.scope(one.key.clip).zones
            found[one.key] = AnswerContext(one.shown, Scope(classes, zones))
        return found

    def _is_answer(self, listing: Listing) -> bool:
        review = self._state.reviews.get(listing.key)
        history = (
            (a for a in review.history if a.number > listing.shown.after_answer) if review else ()
        )
        return any(same(a.boxes, listing.boxes) for a in history) or self._was_withdrawn(listing)

    def _annotations(
        self, listings: list[Listing], submission: Submission, sender: Sender
    ) -> FrameAnnotations:
        state, workspace = self._state, self._workspace
        listings = plausibility.checked(listings, submission.name, sender, state, workspace)
        named = [self._annotator(one, sender) for one in listings]
        if len({one.image.annotator for one in listings}) > 1:
            named = [one.image.annotator for one in listings]
        return merge(listings, named, workspace)

    def _annotator(self, listing: Listing, sender: Sender) -> str | None:
        """A person's zipped folder has their name in its paths."""
        asked = listing.shown.annotator
        folders = [*listing.member.path.parts[:-1]]
        if sender.sent_as.startswith("exchange/"):  # macOS may have decomposed the folder's name
            folders += sender.sent_as.split("/")[2:-1]
        in_path = asked if asked and class_key(asked) in map(class_key, folders) else None
        return sender.annotator or in_path or listing.image.annotator


def _share_of(listing: Listing) -> tuple[int, str | None]:
    return listing.shown.round, listing.shown.annotator


def _lost(listing: Listing) -> dict[str, int]:
    """Nothing is lost with the second copy of a box."""
    return {cause: count for cause, count in listing.skipped.items() if cause != "duplicate"}
