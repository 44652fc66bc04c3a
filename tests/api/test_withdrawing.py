"""Taking bad work back, and ending a session early."""

import shutil

import pytest

from isa_core import IsaError
from isa_core.training import train_head
from tests.support.helpers import answer_truthfully, folder_of, request_of, save, set_setting
from tests.support.staging import reviewed, scan
from tests.support.tank import UPPER, answer, ask, edited, human_frames, relabel, three


def careless(frame, box):
    return box["bbox"][1] == UPPER and box.clear()


@pytest.fixture
def worked(tank, tmp_path):
    """Frames 5 and 10 in round 1, by its file. Frames 20 and 30 by left and right, in round 2."""
    ask(tank, 5, 10)
    answer(tank, careless)
    ask(tank, 20, 30)
    request = edited(request_of(tank), careless)
    for name, image in zip(("left", "right"), request["images"], strict=True):
        own = [box for box in request["annotations"] if box["image_id"] == image["id"]]
        path = save(tmp_path / f"{name}.json", request | {"images": [image], "annotations": own})
        tank.submit(path, annotator=name)
    tank.decide.accept(50)
    return tank


@pytest.mark.parametrize(
    ("arguments", "gone"),
    [
        ((10, "tank_f000050"), [10, 50]),
        (("--round", 2), [20, 30]),
        (("--annotator", "Left"), [20]),
        (("--file", "exchange/round-001/done/answer.json"), [5, 10]),
        (("--file", "exchange/round-001", 5, 20), [5]),
    ],
)
def test_the_frames_are_unreviewed_until_it_is_undone(worked, isa, arguments, gone):
    before = reviewed(worked)
    isa("withdraw", worked.path, *arguments)
    status = scan(worked)
    assert reviewed(worked) == {at: boxes for at, boxes in before.items() if at not in gone}
    assert status.request is None and "Withdrew" in isa("decide", "list", worked.path).stdout
    worked.decide.undo()
    assert reviewed(worked) == before


def test_it_says_when_nothing_fits(worked, isa):
    assert "are left and right" in isa("withdraw", worked.path, "--annotator", "x", code=1).stderr
    isa("withdraw", worked.path, code=2)
    with pytest.raises(IsaError, match="Say what to withdraw"):
        worked.withdraw()


def test_withdrawn_boxes_come_back_in_no_copy_unless_it_overrules(worked, isa, tmp_path):
    worked.withdraw(round=1)
    (folder_of(worked, 1) / "DONE").touch()
    copy = shutil.copy(folder_of(worked, 1) / "done/answer.json", tmp_path / "again.json")
    for _ in range(2):
        assert "--overrule" in isa("submit", worked.path, copy).stderr
        copy.write_text(copy.read_text() + " ")
    assert human_frames(worked) == [20, 30, 50]
    worked.submit(copy, overrule=True)
    assert human_frames(worked) == [5, 10, 20, 30, 50]


def test_another_persons_answer_takes_the_place_of_a_withdrawn_one(tank):
    ask(tank, 10)
    answer(tank, name="first.json")
    answer(tank, careless, "other.json")
    assert len(reviewed(tank)[10]) == 2
    tank.withdraw(file=folder_of(tank) / "done/other.json")
    assert len(reviewed(tank)[10]) == 3


def test_the_model_starts_anew_and_the_budget_gets_the_frames_back(later, footage, monkeypatch):
    def spy(start, *arguments):
        starts.append(start)
        return train_head.train_head(start, *arguments)

    starts = []
    monkeypatch.setattr("isa_core.training.heads.train_head", spy)
    set_setting(later, "budget", 5)
    answer_truthfully(later, footage)
    scan(later)
    later.withdraw(30)
    assert later.step().waiting_frames == 1 and starts == [None]
    answer_truthfully(later, footage)
    status = later.step()
    assert (status.state, status.reviewed_frames) == ("done", 5) and starts[1] is not None


def test_finishing_labels_every_frame_and_a_higher_budget_goes_on(session, footage, isa):
    answer_truthfully(session, footage)
    assert "finished early" in isa("finish", session.path).stderr
    status = session.step()
    assert (status.state, status.ended_by, status.unlabelled_frames) == ("done", "finish", 0)
    set_setting(session, "budget", 8)
    assert session.status().state == "done"
    set_setting(session, "budget", 12)
    assert session.step().round == 2
    set_setting(session, "budget", 9)
    assert session.status().state == "waiting"


@pytest.mark.parametrize(("name", "value"), [("target", 0.99), ("target", "auto"), ("budget", 30)])
def test_finishing_ends_the_open_round_until_more_is_wanted(tank, name, value):
    ask(tank, 10, 40)
    tank.decide.accept(10)
    tank.decide.finish()
    relabel(tank, three())
    assert (tank.status().state, tank.decide.finish()) == (
        "done",
        "The session is finished already.",
    )
    tank.decide.undo()
    assert tank.status().waiting_frames == 1
    tank.decide.finish()
    set_setting(tank, name, value)
    assert tank.status().state == "working"


def test_the_guide_heads_every_readme(tank, isa, tmp_path):
    (rules := tmp_path / "rules.txt").write_text(
        "Box the fins too.\r\n\r\n{Größe} < 3", "utf-8-sig"
    )
    ask(tank, 10)
    isa("decide", "guide", tank.path, rules)
    rules.unlink()
    assert (
        (folder_of(tank) / "README.txt")
        .read_text()
        .startswith("Box the fins too.\n\n{Größe} < 3\n\nPlease")
    )
    tank.decide.undo()
    assert (folder_of(tank) / "README.txt").read_text().startswith("Please")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "no plain text"),
        (b"caf\xe9 rules", "not UTF-8"),
        (b"a" * 200_000, "Shorten"),
    ],
)
def test_a_guide_that_is_no_text_is_refused_before_anything_is_made(
    footage, isa, tmp_path, content, cause
):
    (tmp_path / "rules").write_bytes(content)
    command = (
        "init",
        tmp_path / "s",
        footage / "tank.mp4",
        "--classes=a",
        "--guide",
        tmp_path / "rules",
    )
    assert cause in isa(*command, code=1).stderr and not (tmp_path / "s").exists()
