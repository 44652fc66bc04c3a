"""Every format that was stored opens, whole, in this version."""

import json
import shutil

import pytest

from isa_core import Session, examine
from isa_core.store.database import FORMAT_VERSION
from tests.support.helpers import folder_of, human_boxes, set_setting
from tests.support.stored import FOLDER, facts


def test_the_present_format_is_stored():
    assert (FOLDER / f"format-{FORMAT_VERSION}.zip").exists()


@pytest.fixture(params=sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path, tiny_model):
    shutil.unpack_archive(request.param, tmp_path)
    session = Session(tmp_path / "session")
    set_setting(session, "model", str(tiny_model))
    return session


def test_it_opens_whole_and_goes_on(stored, tmp_path):
    known = json.loads((tmp_path / "facts.json").read_text())
    assert facts(stored) == known and known["problems"] and known["decisions"]
    before = human_boxes(stored)
    (folder_of(stored) / "DONE").touch()
    assert stored.step().round == known["round"] + 1
    assert before.items() <= human_boxes(stored).items()


def test_its_database_can_be_rebuilt(stored):
    before = human_boxes(stored)
    (stored.path / "session.db").unlink()
    assert all(found.ok for found in examine(stored.path, rebuild=True))
    assert human_boxes(Session(stored.path)) == before
