"""Which of the frames that a file lists count as reviewed."""

from collections.abc import Collection, Mapping
from itertools import compress
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from exchange import returns
from exchange.boxes import Boxes
from exchange.errors import BadFile
from exchange.names import names_a_frame
from exchange.parcel import Parcel
from isa_core.intake import doubts
from isa_core.intake.reading import Listing, UnknownClass, by_token, read_listings
from isa_core.media.clip import FrameKey
from isa_core.rounds.edits import EXACT, ROUNDING, same, unchanged
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Sender, Statements
from isa_core.store.workspace import Workspace

Counting = Literal["marks", "edits", "changes"]
"""What counts in a file that was saved in place: only a ticked sidecar; real edits too, when a
round ends early; any change at all, once the round is handed in."""


class Verdict(NamedTuple):
    statements: Statements
    whole: bool = True
    """Every frame that the file lists is among them."""
    drafts: frozenset[FrameKey] = frozenset()
    """Frames with edits that do not count yet, and are in no answer."""


class Judge:
    """Reads returns against the session as it was when this was made. Raises `BadFile`."""

    def __init__(self, workspace: Workspace, ledger: Ledger, sent: set[str]) -> None:
        self._sent = sent
        self._workspace, self._ledger, self._classes = workspace, ledger, workspace.classes()
        self._locate = by_token(workspace, ledger.proposals)
        self._asked_of = {key: name for r in ledger.rounds for key, name in r.frames.items()}

    def handed_in(self, parcel: Parcel, sender: Sender) -> Statements:
        """For a file in `done/`, or named to `submit`: every frame that it lists."""
        members, done = returns.parse(parcel)
        listings = self._read(members)
        if not listings:
            raise BadFile(
                "it lists no picture that was checked. Export it again with the pictures that "
                "you checked (in Label Studio: submitted)."
            )
        return self._statements(self._vouched_for(listings, done), parcel, sender)

    def in_place(self, parcel: Parcel, sender: Sender, counting: Counting) -> Verdict:
        members = returns.parse(parcel).members
        is_sidecar = names_a_frame(parcel.name) and not parcel.is_zip
        pictures = [picture for member in members for picture in member.document.pictures]
        if is_sidecar and all(picture.marked for picture in pictures):
            return Verdict(self._statements(self._read(members), parcel, sender))
        if counting == "marks":
            return Verdict({}, False, frozenset(self.drafts(members)))
        listings = self._read(members)
        with self._workspace.reading() as tables:
            earlier = tables.answers(sender.sent_as)  # which going back to the proposals undoes
        slack = ROUNDING if counting == "edits" else EXACT
        changed = [one for one in listings if one.key in earlier or self._is_edit(one, slack)]
        return Verdict(self._statements(changed, parcel, sender), len(changed) == len(listings))

    def untouched(self, request: Parcel, among: Collection[FrameKey], sender: Sender) -> Statements:
        """The frames that handing in a round accepts as proposed."""
        listings = self._read(returns.parse(request).members)
        left = [one for one in listings if one.key in among and not self._is_edit(one, EXACT)]
        return {(one.key, sender.annotator): one.boxes for one in left}

    def has_edits(self, parcel: Parcel) -> bool:
        listings = self._read(returns.parse(parcel).members)
        return any(self._is_edit(listing, ROUNDING) for listing in listings)

    def drafts(self, members: list[returns.Member]) -> dict[FrameKey, Boxes]:
        """A draft is judged when it is handed in, so here its faults are none."""
        found = {}
        for member in members:
            try:
                listings = self._read([member])
            except UnknownClass:
                listings = self._read([member], skip_unknown=True)
                if len(listings) == 1:
                    found[listings[0].key] = listings[0].boxes
            except BadFile:
                continue
            found |= {
                one.key: one.boxes
                for one in listings
                if self._is_edit(one, ROUNDING) and not self._is_answer(one)
            }
        return found

    def _vouched_for(self, listings: list[Listing], done: list[PurePosixPath]) -> list[Listing]:
        """A zipped round folder lists every frame, looked at or not.

        If ticks or an export in it say which were checked, the untouched rest counts only under
        a `DONE`. Nor does the folder of an annotator who, unlike others, changed nothing in it.
        """
        silent = [
            one.member.digest in self._sent or one.picture.marked is False for one in listings
        ]
        edited = [self._is_edit(one, ROUNDING) for one in listings]
        owners = [self._asked_of[one.key] for one in listings]
        active = set(compress(owners, edited)) or set(owners)
        if not all(silent) or done:
            active = set()
        return [
            one
            for one, quiet, edit, owner in zip(listings, silent, edited, owners, strict=True)
            if edit
            or not quiet
            or owner in active
            or any(map(one.member.path.is_relative_to, done))
        ]

    def _read(self, members: list[returns.Member], skip_unknown: bool = False) -> list[Listing]:
        return read_listings(members, self._locate, self._workspace, self._classes, skip_unknown)

    def _is_edit(self, listing: Listing, slack: float) -> bool:
        return not unchanged(self._ledger.proposals[listing.key], listing.boxes, slack)

    def _is_answer(self, listing: Listing) -> bool:
        review = self._ledger.reviews.get(listing.key)
        return review is not None and any(same(a.boxes, listing.boxes) for a in review.history)

    def _statements(self, listings: list[Listing], parcel: Parcel, sender: Sender) -> Statements:
        for member in {one.member.path: one.member for one in listings}.values():
            for shape in member.document.other_shapes[:1]:
                raise BadFile(f"it has {shape}, which is no box. Delete it, or draw a box instead.")
        ledger, workspace = self._ledger, self._workspace
        if sender.empty == "skip":
            listings = [one for one in listings if not doubts.is_blank(one)]
        elif sender.empty is None and not parcel.name.lower().startswith(doubts.CONFIRMED):
            doubts.check_blanks(listings, ledger, workspace, str(workspace.root / sender.sent_as))
        doubts.check_class_order(listings, ledger.proposals)
        doubts.check_resizing(listings, ledger, workspace)
        named = [self._annotator(one, sender) for one in listings]
        if len({one.picture.annotator for one in listings}) > 1:
            named = [one.picture.annotator for one in listings]
        return merge(listings, named, ledger.proposals, workspace)

    def _annotator(self, listing: Listing, sender: Sender) -> str | None:
        """A person's zipped folder has their name in its paths."""
        asked = self._asked_of[listing.key]
        in_path = asked if asked in listing.member.path.parts else None
        return sender.annotator or in_path or listing.picture.annotator


def merge(
    listings: list[Listing],
    annotators: list[str | None],
    proposals: Mapping[FrameKey, Boxes],
    workspace: Workspace,
) -> Statements:
    """One statement for each frame and person. Between the files of a zip, an edit beats leaving
    the frame alone. Anything else that differs is a contradiction."""
    versions: dict[tuple[FrameKey, str | None], list[Listing]] = {}
    for listing, annotator in zip(listings, annotators, strict=True):
        versions.setdefault((listing.key, annotator), []).append(listing)
    statements: Statements = {}
    for (key, annotator), found in versions.items():
        if key in proposals and len({one.member.path for one in found}) == len(found) > 1:
            edited = [one for one in found if not same(one.boxes, proposals[key])]
            nudged = [one for one in found if not unchanged(proposals[key], one.boxes, EXACT)]
            found = edited or nudged or found
        for other in found[1:]:
            if not same(found[0].boxes, other.boxes):
                first, second = found[0].member.path, other.member.path
                where = "" if first == second else f" (in {first} and {second})"
                raise BadFile(
                    f"it lists {workspace.token(key)} twice, with different boxes{where}. Keep "
                    "one version of it. For two people's work, use Label Studio's JSON export."
                )
        statements[key, annotator] = found[0].boxes
    return statements
