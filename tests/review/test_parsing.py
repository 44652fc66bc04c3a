"""From a file's boxes to the session's: what is dropped is counted, and nothing is misread."""

import pytest

from exchange import returns
from exchange.errors import BadFile
from exchange.submission import Submission
from isa_core.review.frame_finder import FrameFinder
from isa_core.review.parsing import read_listings
from isa_core.store.workspace import Workspace
from tests.support import dialects
from tests.support.dialects import zipped
from tests.support.staging import FISH, SIZE, named


def listings(session, source, **options):
    workspace = Workspace(session.path)
    submission = (
        Submission("a.zip", zipped(source)) if isinstance(source, dict) else Submission.read(source)
    )
    locate = FrameFinder(workspace, is_return=True).locate
    members = returns.parse(submission).members
    return read_listings(members, locate, workspace, workspace.classes(), **options)


@pytest.mark.parametrize("write", dialects.ALL)
def test_dropped_boxes_are_counted_by_cause(waiting, write):
    boxes = [FISH, FISH, ("fish", 9, 9, 9, 40), ("fish", 520, 9, 560, 40), ("eel", 1, 1, 30, 30)]
    (listing,) = listings(waiting, write(named({0: boxes}), SIZE), skip_unknown=True)
    causes = ("zero size", "outside the image", "unknown class", "duplicate")
    assert (len(listing.boxes), listing.skipped) == (1, dict.fromkeys(causes, 1))


@pytest.mark.parametrize(
    "write", [d for d in dialects.ALL if d not in (dialects.yolo, dialects.label_studio)]
)
@pytest.mark.parametrize("others", [[], [FISH]])
def test_normalised_boxes_in_a_format_of_pixels_are_refused(waiting, write, others):
    with pytest.raises(BadFile, match="fractions from 0 to 1"):
        listings(waiting, write(named({0: [("fish", 0.25, 0.5, 0.75, 1), *others]}), SIZE))


def test_a_yolo_line_that_is_cut_off_anywhere_is_refused(waiting):
    session, line = waiting, "0 0.500000 0.431250 0.250000 0.187512"
    for before in ("", f"{line}\n"):
        for length in range(1, len(line)):
            with pytest.raises(BadFile, match="cut off"):
                listings(session, {"tank_f000000.txt": before + line[:length]})
    for whole in (line, "0 0.481719 0.634028 0.290625 0.5"):
        assert len(listings(session, {"tank_f000000.txt": whole})[0].boxes) == 1
