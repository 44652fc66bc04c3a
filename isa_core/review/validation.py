"""Which of the frames that a file lists count as reviewed."""

from collections.abc import Collection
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
from isa_core.review.frame_finder import FrameFinder
from isa_core.review.parsing import Listing, merge, read_listings
from isa_core.store.edits import EXACT, ROUNDING, same, unchanged
from isa_core.store.records import FrameAnnotations, Sender, Skipped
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


class SubmissionValidator:
    """Validates submissions against one snapshot of the session. Raises `BadFile`."""

    def __init__(self, workspace: Workspace, state: SessionState, sent: set[str]) -> None:
        self._sent = sent
        self._workspace, self._state, self._classes = workspace, state, workspace.classes()
        self._locate = FrameFinder(workspace, asked=state.proposals).locate
        self._share_of = {
            key: (r.number, name) for r in state.rounds for key, name in r.frames.items()
        }

    def submitted(
        self, submission: Submission, sender: Sender, confirmed: bool = False
    ) -> Validated:
        """For a file in `done/`, or named to `submit`: every frame that it lists.

        A request that nobody has touched counts only if that is `confirmed`, or under a `DONE`.
        """
        listings, done = self._parse(submission)
        if not listings:
            raise BadFile(
                "it lists no image that was checked.",
                "Export it again with the images that you checked (in Label Studio: submitted).",
            )
        if not any(map(self._is_saved, listings)) and not (done or confirmed):
            raise Untouched([one.key for one in listings])
        return self._validated(self._reviewed(listings, done), submission, sender)

    def stray(self, submission: Submission, sender: Sender) -> Validated:
        """For a file or folder outside the rounds' folders, where people also keep copies that
        they are still working on: exports and ticks count, and a `DONE` in it."""
        listings, done = self._parse(submission)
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
        return self._validated(certain, submission, sender)

    def in_place(self, submission: Submission, sender: Sender, counting: Counting) -> Validated:
        members = returns.parse(submission).members
        is_sidecar = names_a_frame(submission.name) and not submission.is_zip
        images = [image for member in members for image in member.document.pictures]
        if is_sidecar and all(image.marked for image in images):
            return self._validated(self.read(members), submission, sender)
        if counting == "ticks":
            try:
                listings = self.read(members)
            except BadFile as error:
                return Validated({}, False, error=error)
            return Validated({}, False, frozenset(self.drafts(listings)))
        listings = self.read(members)
        with self._workspace.reading() as tables:
            earlier = tables.answers(sender.sent_as)  # reverting to the proposals undoes these
        tolerance = ROUNDING if counting == "edits" else EXACT
        changed = [
            one
            for one in listings
            if one.key in earlier or _lost(one) or self._is_edit(one, tolerance)
        ]
        validated = self._validated(changed, submission, sender)
        return validated._replace(whole=len(changed) == len(listings))

    def untouched(
        self, request: Submission, among: Collection[FrameKey], sender: Sender
    ) -> FrameAnnotations:
        """The frames that submitting a round accepts as proposed."""
        listings = self.read(returns.parse(request).members)
        left = [one for one in listings if one.key in among and not self._is_edit(one, EXACT)]
        return {(one.key, sender.annotator): one.boxes for one in left}

    def has_edits(self, submission: Submission) -> bool:
        listings = self.read(returns.parse(submission).members)
        return any(self._is_edit(listing, ROUNDING) for listing in listings)

    def drafts(self, listings: list[Listing]) -> dict[FrameKey, Boxes]:
        """The edited frames that match no stored answer."""
        edited = (one for one in listings if self._is_edit(one, ROUNDING))
        return {one.key: one.boxes for one in edited if not self._is_answer(one)}

    def read(self, members: list[returns.Member], skip_unknown: bool = False) -> list[Listing]:
        return read_listings(members, self._locate, self._workspace, self._classes, skip_unknown)

    def _parse(self, submission: Submission) -> tuple[list[Listing], list[PurePosixPath]]:
        members, done, *_ = returns.parse(submission)
        if digest(submission.content) in self._sent:  # a pack, whose drafts were not submitted
            members = [member._replace(digest=digest(submission.content)) for member in members]
        return self.read(members), done

    def _validated(
        self, listings: list[Listing], submission: Submission, sender: Sender
    ) -> Validated:
        shares = {self._share_of[one.key] for one in listings if self._is_saved(one)}
        seen, unseen = (
            [one for one in listings if (self._share_of[one.key] in shares) == is_seen]
            for is_seen in (True, False)
        )
        annotations = self._annotations(seen, submission, sender)
        lost = {one.key: _lost(one) for one in seen if _lost(one)}
        return Validated(
            annotations,
            unseen=self._annotations(unseen, submission, sender),
            skipped={entry: lost[entry[0]] for entry in annotations if entry[0] in lost},
        )

    def _reviewed(self, listings: list[Listing], done: list[PurePosixPath]) -> list[Listing]:
        """A zipped round folder lists every frame, looked at or not.

        If ticks or an export in it say which were checked, the untouched rest counts only under
        a `DONE`. Nor does the folder of an annotator who, unlike others, changed nothing in it.
        """
        saved = list(map(self._is_saved, listings))
        ticked = [self._is_saved(one) and one.image.marked is not False for one in listings]
        edited = [self._is_saved(one) and self._is_edit(one, ROUNDING) for one in listings]
        owners = [self._share_of[one.key] for one in listings]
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
        return not unchanged(self._state.proposals[listing.key], listing.boxes, tolerance)

    def _is_answer(self, listing: Listing) -> bool:
        review = self._state.reviews.get(listing.key)
        return review is not None and any(same(a.boxes, listing.boxes) for a in review.history)

    def _annotations(
        self, listings: list[Listing], submission: Submission, sender: Sender
    ) -> FrameAnnotations:
        state, workspace = self._state, self._workspace
        listings = plausibility.checked(listings, submission.name, sender, state, workspace)
        named = [self._annotator(one, sender) for one in listings]
        if len({one.image.annotator for one in listings}) > 1:
            named = [one.image.annotator for one in listings]
        return merge(listings, named, state.proposals, workspace)

    def _annotator(self, listing: Listing, sender: Sender) -> str | None:
        """A person's zipped folder has their name in its paths."""
        _, asked = self._share_of[listing.key]
        folders = [*listing.member.path.parts[:-1]]
        if sender.sent_as.startswith("exchange/"):  # macOS may have decomposed the folder's name
            folders += sender.sent_as.split("/")[2:-1]
        in_path = asked if asked and class_key(asked) in map(class_key, folders) else None
        return sender.annotator or in_path or listing.image.annotator


def _lost(listing: Listing) -> dict[str, int]:
    """Nothing is lost with the second copy of a box."""
    return {cause: count for cause, count in listing.skipped.items() if cause != "duplicate"}
