"""What each frame of a submitted file is an answer to: a round's request, or an export."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from exchange.boxes import Boxes
from exchange.errors import BadFile
from exchange.returns import Member
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.review.fixes import Fit, FixFinder, with_dropped_attributes
from isa_core.review.frame_finder import NUMBERED, FrameFinder
from isa_core.review.parsing import UNKNOWN_CLASS, Listing, read_listings
from isa_core.store.records import Decision, FrameRequest
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_ROUND_FOLDER = re.compile(r"round-(\d{3,9})\b")
_MAX_UNMATCHED_FRAMES = 20
"""A file that is no copy of an export may fix so many frames that nobody asked for."""


class Reading(NamedTuple):
    listings: list[Listing]
    """Each with its `request`. Of an export, only the frames that were changed or ticked."""
    listed: int = 0
    """How many frames the file has."""
    regroupings: Sequence[Decision] = ()


def round_in(path: str) -> int | None:
    """The number of the round whose folder a path leads through, if any."""
    found = _ROUND_FOLDER.findall(path)
    return int(found[-1]) if found else None


class SubmissionReader:
    """Against one snapshot of the session. Raises `BadFile`."""

    def __init__(self, workspace: Workspace, state: SessionState) -> None:
        self._workspace, self._state, self._classes = workspace, state, workspace.classes()
        self._finder = FrameFinder(workspace, is_return=True)
        self._fixes = FixFinder(workspace, state)

    def read(self, members: list[Member], name: str, skip_unknown: bool = False) -> Reading:
        """`name` is the one that the file was sent as."""
        finder, requests = self._finder, self._state.history.requests
        if any(map(finder.is_numbered, members)):
            return self._read_numbered(members, name, skip_unknown)
        listings = read_listings(
            members, finder.locate, self._workspace, self._classes, skip_unknown
        )
        keys = {one.key for one in listings}
        rounds = [n for n, own in self._state.history.by_round.items() if keys <= own.keys()]
        if keys and not rounds and self._is_export(listings, keys):
            return self.fixes(listings, name)
        asked = [
            self._answering(one, name, max(rounds, default=0))
            for one in listings
            if one.key in requests
        ]
        others = self.fixes([one for one in listings if one.key not in requests], name)
        return others._replace(
            listings=_with_peoples_attributes(asked) + others.listings, listed=len(listings)
        )

    def is_own_export(self, listings: list[Listing]) -> bool:
        return bool(listings) and (fit := self._fixes.fit(listings)).is_copy and fit.is_recorded

    def fixes(self, listings: list[Listing], name: str, are_tracks: bool = False) -> Reading:
        if not listings:
            return Reading([])
        fit = self._fixes.fit(listings)
        found = self._fixes.compare(listings, fit, name, are_tracks)
        changed = int(found.differs.sum())
        is_copy = fit.is_copy and (fit.is_recorded or 2 * changed <= len(listings))
        if changed > _MAX_UNMATCHED_FRAMES and not is_copy:
            command = self._workspace.command("import", "FILE", "--as")
            raise BadFile(
                f"it has {counted(changed, 'frame')} that no round asked for, and matches no "
                "export of this session, so it does not show which of them someone checked.",
                f"If all were checked: {command} reviewed\nOtherwise: {command} proposals",
            )
        pairs = zip(found.listings, found.differs, strict=True)
        fixed = [
            one for one, differs in pairs if differs or one.image.marked or self._reverts(one, name)
        ]
        return Reading(fixed, len(listings), found.regroupings)

    def _read_numbered(self, members: list[Member], name: str, skip_unknown: bool) -> Reading:
        tracked = [clip.source for clip in self._workspace.clips if len(clip) and clip.tracked]
        finder = FrameFinder(self._workspace, tracked[0] if len(tracked) == 1 else None)
        try:
            unrolled = finder.prepare(list(map(_in_class_order, members)), approximate=False)
            read = partial(read_listings, unrolled, finder.locate, self._workspace, self._classes)
            listings = read(skip_unknown=True)
        except BadFile as error:
            raise BadFile(*NUMBERED) from error
        if not (listings and self._is_of_a_clip(listings, self._fixes.fit(listings))):
            raise BadFile(*NUMBERED)
        if not skip_unknown and any(UNKNOWN_CLASS in one.skipped for one in listings):
            read()  # raises
        return self.fixes(listings, name, any(member.document.timelines for member in members))

    def _is_export(self, listings: list[Listing], keys: set[FrameKey]) -> bool:
        """For frames that are not all of one round. An editor's project may hold several rounds."""
        asked = keys & self._state.history.requests.keys()
        if 2 * len(asked) <= len(keys) or any(one.image.origin for one in listings):
            return True
        waiting = self._state.open_round.waiting if self._state.open_round else ()
        return (asked < keys or keys.isdisjoint(waiting)) and self._fixes.has_export_of(keys)

    def _is_of_a_clip(self, listings: list[Listing], fit: Fit) -> bool:
        """A round's images are numbered too, if they were loaded as a video."""
        clips = {one.key.clip for one in listings}
        covers = 2 * len(listings) > sum(key.clip in clips for key in fit.export.places)
        return fit.is_copy and (
            covers or (len(listings) > _MAX_UNMATCHED_FRAMES and fit.kept > 0.75)
        )

    def _answering(self, listing: Listing, name: str, round_: int) -> Listing:
        """A frame may have been requested several times. The file's folder says which is meant,
        or else the latest `round_` that has all of the file's frames."""
        own: dict[int | None, FrameRequest] = {
            r.round: r for r in self._state.history.requests[listing.key]
        }
        meant = (
            round_in(f"{name}/{listing.member.path}"),
            round_in(name),
            round_,
            max(filter(None, own)),
        )
        return listing._replace(request=next(own[number] for number in meant if number in own))

    def _reverts(self, listing: Listing, name: str) -> bool:
        """Whether an earlier version of the file fixed the frame."""
        review, since = self._state.reviews.get(listing.key), listing.shown.after_answer
        return any(
            a.file.sent_as == name and a.number > since for a in (review.history if review else ())
        )


def _in_class_order(member: Member) -> Member:
    """One MOT file has no names for its classes, which an export numbers in the session's order."""
    if (numbers := member.document.class_numbers) is None:
        return member
    places = list(map(str, numbers))
    return member._replace(document=replace(member.document, classes=places, numbered=True))


def _with_peoples_attributes(listings: list[Listing]) -> list[Listing]:
    """A second look at a frame, in an editor without attributes, does not lose those it had."""
    again = {n: one for n, one in enumerate(listings) if one.shown.was_reviewed}
    if not any(one.proposed.attributes.any() for one in again.values()):
        return listings
    shown = Boxes.of_frames({n: one.proposed for n, one in again.items()})
    returned = Boxes.of_frames({n: one.boxes for n, one in enumerate(listings)})
    frames = with_dropped_attributes(shown, returned).by_frame(len(listings))
    return [one._replace(boxes=boxes) for one, boxes in zip(listings, frames, strict=True)]
