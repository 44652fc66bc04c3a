"""Careless reviews are found, shown, and cleared by a second opinion."""

import json

import pytest

from isa_core import Session
from isa_core.api.aquarium import CLASSES
from tests.support.helpers import save
from tests.support.tank import edited


@pytest.fixture(scope="module")
def checked(footage, quick, tmp_path_factory):
    """Every fourth frame is reviewed. 16 has no boxes, and those of 40 are beside their objects."""

    def spoil(frame, box):
        box["bbox"][1] += 40 * (frame == 40)
        return (frame % 4 or frame == 16) and box.clear()

    home, truth = (
        tmp_path_factory.mktemp("checked"),
        json.loads((footage / "truth.json").read_text()),
    )
    truth = edited(truth, spoil) | {"images": truth["images"][::4]}
    session = Session.create(
        home / "s", footage / "tank.mp4", CLASSES, **quick | {"training": {"steps": 100}}
    )
    session.import_labels(save(home / "reviewed.json", truth), reviewed=True, empty="confirm")
    session.auto()
    return session


def test_they_are_listed_until_someone_has_looked(checked, isa):
    emptied, misplaced = checked.status().suspects
    assert (emptied.frame, misplaced.frame) == ("tank_f000016", "tank_f000040")
    assert emptied.missing >= 3 > emptied.wrong and misplaced.wrong >= 3
    assert "Suspect: tank_f000016: " in isa("status", checked.path).stdout
    assert "<td>tank_f000040</td>" in checked.report().read_text()
    checked.decide.accept(16)
    checked.withdraw(40)
    assert checked.status().suspects == []


def test_footage_with_nothing_in_it_has_none(footage, quick, tmp_path):
    truth = json.loads((footage / "truth.json").read_text())
    empty = truth | {"images": truth["images"][::8], "annotations": []}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **quick)
    session.import_labels(save(tmp_path / "empty.json", empty), reviewed=True, empty="confirm")
    status = session.auto()
    assert (status.reviewed_frames, status.suspects) == (8, [])
