"""A class that the session lacks: the file is held, and is ingested once the session knows it."""

import shlex

import pytest

from isa_core import IsaError
from isa_core.detection.class_names import find_labels
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of, request_of
from tests.support.staging import FISH, SIZE, TURTLE, named, republish, reviewed, scan

ODD = "turtl's $(x)"


def with_odd_class(folder, frames=(0,), name=ODD):
    unpack(dialects.coco(named({f: [FISH, (name, *TURTLE[1:])] for f in frames}), SIZE), folder)
    return folder / "result.json"


@pytest.mark.parametrize(
    ("command", "classes", "becomes"),
    [
        ("alias", ["fish", "turtle"], "turtle"),
        ("rename", ["fish", ODD], ODD),
        ("add", ["fish", "turtle", ODD], ODD),
    ],
)
@pytest.mark.parametrize("way", ["done", "submit"])
def test_each_offered_command_lets_the_file_in(
    waiting, isa, tmp_path, way, command, classes, becomes
):
    if way == "done":
        with_odd_class(folder_of(waiting) / "done")
        scan(waiting)
    else:
        assert "held" in isa("submit", waiting.path, with_odd_class(tmp_path), code=1).stderr
        (tmp_path / "result.json").unlink()
    (problem,) = waiting.status().problems
    assert "nearest is 'turtle'" in problem and reviewed(waiting) == {}
    (line,) = (line for line in problem.splitlines() if f"isa classes {command}" in line)
    isa(*shlex.split(line.split(" isa ", 1)[1]))
    assert (waiting.status().problems, waiting.status().classes) == ([], classes)
    assert reviewed(waiting) == {0: [FISH, (becomes, *TURTLE[1:])]}


def test_a_held_file_keeps_the_proposals_from_being_accepted_until_it_is_given_up(
    waiting, tmp_path
):
    for files in (with_odd_class(tmp_path), ()):
        with pytest.raises(IsaError, match="this session lacks"):
            waiting.submit(files)
    assert reviewed(waiting) == {}
    next((waiting.path / "held").iterdir()).unlink()
    assert waiting.submit(yes=True).reviewed_frames == 3


@pytest.mark.parametrize(("frames", "still_held"), [((0, 30), 0), ((30,), 1)])
def test_a_fixed_file_replaces_the_held_one_if_it_covers_it(waiting, tmp_path, frames, still_held):
    with pytest.raises(IsaError):
        waiting.submit(with_odd_class(tmp_path))
    assert waiting.submit(with_odd_class(tmp_path, frames, "turtle")).refused_files == still_held


def test_after_a_rename_the_files_that_are_out_still_count(waiting, isa):
    waiting.rename_class("FISH", "cod")
    assert isa("classes", "list", waiting.path).stdout == "cod (also: fish)\nturtle\n"
    unpack(dialects.voc(named({0: [FISH]}), SIZE), folder_of(waiting) / "done")
    scan(waiting)
    republish(waiting)
    assert reviewed(waiting) == {0: [("cod", *FISH[1:])]}
    assert request_of(waiting)["categories"][0]["name"] == "cod"
    assert waiting.rename_class("cod", "fish").classes == ["fish", "turtle"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("add", "Turtle"), "a class already"),
        (("add", "fish"), "was the name of 'cod'"),
        (("add", "a\nb"), "line break"),
        (("alias", "x", "crab"), "Name one of: cod, turtle"),
        (("alias", "turtle", "cod"), "isa classes merge"),
        (("rename", "cod", "turtle"), "isa classes merge"),
    ],
)
def test_a_change_that_would_mix_classes_up_is_refused(waiting, isa, arguments, cause):
    waiting.rename_class("fish", "cod")
    assert cause in isa("classes", arguments[0], waiting.path, *arguments[1:], code=1).stderr
    assert waiting.classes() == {"cod": ["fish"], "turtle": []}


def test_a_mistaken_alias_can_become_a_class(waiting):
    waiting.alias_class("crab", "fish")
    waiting.add_classes(["crab"])
    assert waiting.classes() == {"fish": [], "turtle": [], "crab": []}


def test_the_detector_still_knows_a_class_under_its_old_name():
    assert find_labels([["Auto", "car"], ["bus", "car"], ["x"]], ["car", "bus"]) == [[0], [1], []]


def test_a_class_added_in_a_later_round_is_learnt(later):
    with_odd_class(folder_of(later) / "done", (15, 44), "crab")
    assert later.step().refused_files == 1
    later.add_classes(["crab"])
    assert later.step().round == 3
    assert request_of(later)["categories"][2]["name"] == "crab"
    assert 2 in later.labels().pictures[45].boxes.label
