"""Checks against the proposals, for files that parse but are probably wrong."""

from pathlib import Path

import numpy as np

from exchange.errors import BadFile
from isa_core.matching import match
from isa_core.review.fixes import EXPORTED
from isa_core.review.parsing import Listing
from isa_core.store.edits import unmoved
from isa_core.store.records import Sender
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_CONFIRMED = "confirmed"
"""A file whose name starts so confirms that its frames with no boxes are empty."""
_CONFIDENT_SCORE = 0.5
_UNCHANGED_IOU = 0.85
"""The IoU of a proposal with itself after an editor has shrunk and rounded it."""


class MaybeUnopened(BadFile):
    """A person must say whether its frames with no boxes are empty."""


def is_blank(listing: Listing) -> bool:
    """It has no boxes, and nothing in the file says that a person checked it."""
    image = listing.image
    return not len(listing.boxes) and not image.marked and image.origin != "human"


def checked(
    listings: list[Listing], name: str, sender: Sender, state: SessionState, workspace: Workspace
) -> list[Listing]:
    """The listings to use, of a submission of that `name`. Raises `BadFile`."""
    for shape in (shape for one in listings for shape in one.member.document.other_shapes):
        raise BadFile(f"it has {shape}, which is no box.", "Delete it, or draw a box instead.")
    if sender.empty == "skip":
        listings = [one for one in listings if not is_blank(one)]
    elif sender.empty is None and not name.lower().startswith(_CONFIRMED):
        _check_blanks(listings, state, workspace, workspace.root / sender.sent_as)
    _check_class_order(listings)
    _check_resizing(listings, workspace)
    return listings


def _check_blanks(
    listings: list[Listing], state: SessionState, workspace: Workspace, path: Path
) -> None:
    """Asks before whole frames lose their confident proposals to what may be unopened tasks."""
    wiped = [
        listing
        for listing in filter(is_blank, listings)
        if (listing.proposed.score >= _CONFIDENT_SCORE).any()
        and not (listing.key in state.reviews and not len(state.reviews[listing.key].boxes))
    ]
    if any(listing.member.document.lists_unopened for listing in wiped):
        why = "Its editor lists an image that nobody opened in the same way."
    elif len(wiped) > 1 and not any(map(_saw_proposals, listings)):
        why = "It keeps no proposal at all, so its editor may never have shown them."
    else:
        return
    submit, frames = workspace.command("submit", path), [listing.key for listing in wiped]
    raise MaybeUnopened(
        f"it has no boxes on {workspace.name_frames(frames)}, where confident boxes were proposed. "
        f"{why} Please confirm.",
        f"  If they are empty:       rename it {_CONFIRMED}-{path.name}, or run "
        f"{submit} --empty confirm\n"
        f"  If nobody checked them:  export only checked images (Label Studio: as JSON) in its "
        f"place, or run {submit} --empty skip",
    )


def _check_class_order(listings: list[Listing]) -> None:
    """Bare class numbers are read in the session's order, unless the proposals contradict it."""
    kept = changed = 0
    for listing in listings:
        if listing.member.document.numbered:
            rows, columns = unmoved(listing.proposed, listing.boxes)
            agree = listing.proposed.label[rows] == listing.boxes.label[columns]
            kept, changed = kept + agree.sum(), changed + (~agree).sum()
    if changed > max(kept, 1):
        raise BadFile(
            "it gives classes by number, and in the session's order most of the proposals would "
            "change class.",
            "Add a classes.txt with the editor's classes in its order, one a line.",
        )


def _check_resizing(listings: list[Listing], workspace: Workspace) -> None:
    """An image of another shape is taken to be stretched, unless it looks padded or cropped."""
    found = np.zeros(3, int)
    for one in listings:
        key, boxes, image = one[:3]
        frame = np.array(workspace.frame(key)[:2])
        scale = np.divide([image.width or frame[0], image.height or frame[1]], frame)
        if not np.isclose(scale[0], scale[1], rtol=0.02):
            middle = np.tile(frame / 2, 2)
            for way, true_scale in enumerate((scale, scale.min(), scale.max())):
                undone = middle + (boxes.xyxy - middle) * np.tile(scale / true_scale, 2)
                kept, _ = match(one.proposed, boxes.but(xyxy=undone), _UNCHANGED_IOU)
                found[way] += len(kept)
    if found[1:].max() > max(found[0], 1):
        raise BadFile(
            "its boxes fit images that were padded or cropped to another shape.",
            "Export them again with no resizing.",
        )


def _saw_proposals(listing: Listing) -> bool:
    kept = match(listing.proposed, listing.boxes, _UNCHANGED_IOU, same_class=False)[0]
    is_ours = listing.member.document.session is not None or listing.shown.reason == EXPORTED
    return is_ours or bool(len(kept))
