"""A frame that nobody saw is not reviewed, and says nothing about quality."""

import os
import pty
import shutil
import subprocess
import sys
import unicodedata

import pytest

from isa_core import IsaError, NeedsConfirmation, Session, simulate
from isa_core.api.aquarium import CLASSES
from isa_core.selection.base import RANDOM
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import BOX, answer_truthfully, drop, folder_of
from tests.support.staging import PROPOSALS, SIZE, named, reviewed, scan, state_of

NEW = ("fish", 400, 10, 440, 40)


def sidecars(frames, ticked):
    return dialects.labelme(named(frames), SIZE, reviewed=ticked)


def test_submitting_an_untouched_round_needs_confirmation(waiting, isa):
    assert "isa submit" not in waiting.status().next
    refusal = isa("submit", waiting.path, code=1).stderr
    assert "Nothing was saved, ticked or returned in round 1" in refusal and "--yes" in refusal
    assert scan(waiting).reviewed_frames == 0
    isa("submit", waiting.path, "--yes")
    assert reviewed(waiting) == PROPOSALS


@pytest.mark.parametrize(("answer", "frames"), [(b"y\n", 3), (b"\n", 0)])
def test_a_terminal_is_asked(waiting, answer, frames):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-m", "isa_tui", "submit", waiting.path]
    subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, timeout=120)
    assert b"Accept the proposals of round 1?" in os.read(ours, 10_000)
    os.close(ours), os.close(theirs)
    assert waiting.status().reviewed_frames == frames


@pytest.mark.parametrize("ticked", [False, True])
def test_one_save_or_tick_is_enough(waiting, ticked):
    unpack(sidecars({0: PROPOSALS[0]}, ticked), folder_of(waiting))
    assert waiting.submit().reviewed_frames == 3


def test_a_submit_that_comes_after_the_last_tick_leaves_the_next_round_alone(later, isa):
    shutil.copy(folder_of(later, 1) / "done/simulated.json", folder_of(later, 2) / "old.json")
    assert "round 2" in isa("submit", later.path, code=1).stderr
    assert "Round 1 is not open (it is over)" in (
        isa("submit", later.path, "--round", 1, "--yes", code=1).stderr
    )
    assert later.status().rounds[1].reviewed_frames == 0


def test_one_annotators_work_does_not_speak_for_another(staged):
    session = staged(annotators=["a", "b"])
    unpack(sidecars({0: [NEW]}, True), folder_of(session) / "a")
    with pytest.raises(NeedsConfirmation, match="round 1 by b"):
        session.submit()
    assert session.submit(annotator="A").reviewed_frames == 2


def test_an_annotators_name_may_come_back_decomposed(staged):
    name, decomposed = "José", unicodedata.normalize("NFD", "José")
    session = staged(annotators=[name, "b"])
    unpack(sidecars({0: [NEW]}, True), folder_of(session) / decomposed)
    status = session.submit(annotator=decomposed)
    assert [(one.name, one.reviewed_frames) for one in status.annotators] == [(name, 2), ("b", 0)]


def accept_blindly(session, way):
    request = session.status().request
    if way == "--yes":
        session.submit(yes=True)
    elif way == "DONE":
        request.with_name("DONE").touch()
    else:
        shutil.copy(request, request.parent / "done")


@pytest.mark.parametrize("way", ["--yes", "DONE", "copy"])
@pytest.mark.slow
def test_blind_acceptance_is_recorded_as_unseen(waiting, way):
    accept_blindly(waiting, way)
    assert scan(waiting).reviewed_frames == 3
    assert {review.answer.file.role for review in state_of(waiting).reviews.values()} == {"unseen"}


def test_blind_acceptance_is_no_evidence_and_reaches_no_target(tmp_path, footage, quick):
    settings = quick | {"target": 0.5, "budget": 12}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **settings)
    session.step()
    answer_truthfully(session, footage)
    while (status := session.step()).request:
        accept_blindly(session, "--yes")
    assert (status.ended_by, status.estimate, status.reviewed_frames) == ("budget", None, 12)
    assert RANDOM in [one.reason for one in state_of(session).rounds[1].requests.values()]


@pytest.mark.parametrize("draft", [{}, sidecars({0: [NEW]}, False)])
def test_the_outgoing_pack_accepts_nothing(waiting, tmp_path, draft):
    unpack(draft, folder_of(waiting))
    pack = waiting.pack(tmp_path / "out.zip")
    with pytest.raises(IsaError, match="as it was sent out"):
        waiting.submit(pack)
    shutil.copy(pack, folder_of(waiting) / "done")
    assert "as it was sent out" in scan(waiting).problems[0]
    assert reviewed(waiting) == {}


@pytest.mark.parametrize("pattern", [".", "request.json", "*"])
def test_the_request_itself_is_accepted_only_when_confirmed(waiting, pattern):
    folder = folder_of(waiting)
    files = [folder] if pattern == "." else sorted(folder.glob(pattern))
    with pytest.raises(IsaError, match="--yes"):
        waiting.submit(files)
    assert reviewed(waiting) == {}
    assert waiting.submit(files, yes=True).problems == []
    assert reviewed(waiting) == PROPOSALS


def test_a_copy_of_the_folder_in_done_counts_only_where_it_was_saved(waiting, tmp_path):
    copy = shutil.copytree(folder_of(waiting), tmp_path / "round-001")
    unpack(sidecars({0: [NEW]}, False), copy)
    shutil.move(copy, folder_of(waiting) / "done")
    assert (scan(waiting).problems, reviewed(waiting)) == ([], {0: [NEW]})


def test_done_does_not_bring_back_the_boxes_of_an_image_that_makesense_left_out(waiting):
    unpack(dialects.makesense(named({0: [NEW], 30: [NEW]}), SIZE), folder_of(waiting) / "done")
    with pytest.raises(NeedsConfirmation, match="leaves out tank_f000059"):
        waiting.submit()
    (folder_of(waiting) / "DONE").touch()
    assert "tank_f000059.txt" in scan(waiting).problems[0] and 59 not in reviewed(waiting)
    (folder_of(waiting) / "done/tank_f000059.txt").touch()
    assert (scan(waiting).problems, reviewed(waiting)[59]) == ([], [])


@pytest.mark.parametrize("work", ["ingested", "in done", "draft", "decision"])
def test_a_simulation_leaves_a_session_with_peoples_work_alone(session, footage, work):
    if work == "draft":
        unpack(sidecars({0: [NEW]}, False), folder_of(session))
    elif work == "decision":
        session.decide.accept("tank_f000000")
    else:
        file = drop(session, {0: [BOX]})
        if work == "ingested":
            session.submit(file)
            file.unlink()
    with pytest.raises(IsaError, match="people's work"):
        simulate(session, footage / "truth.json")
    assert not list(session.path.rglob("*simulated*"))
