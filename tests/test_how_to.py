"""Every command of docs/changes.md runs as written, in order, and does what the page says."""

import json
import re
import shlex
import shutil
from pathlib import Path

from tests.support.helpers import folder_of, request_of
from tests.support.staging import stage
from tests.support.tank import (
    LOWER,
    UPPER,
    answer,
    ask,
    edit_file,
    human_frames,
    ids,
    relabel,
    three,
)

PAGE = Path(__file__).parents[1] / "docs" / "changes.md"


def test_changing_ones_mind(footage, quick, isa, tmp_path, monkeypatch):
    blocks = iter(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S))

    def follow():
        lines = next(blocks).splitlines()
        return "".join(isa(*shlex.split(line, comments=True)[1:]).output for line in lines)

    def fix(frame, box):
        box["bbox"][2] += 15 * (frame == 10)

    monkeypatch.chdir(tmp_path)
    shutil.copy(footage / "tank.mp4", "cam1.mp4")
    Path("cam2.mp4").write_bytes(Path("cam1.mp4").read_bytes() + b"\0\0\0\x08free")
    Path("rules.txt").write_text("Box parked cars too.")
    session = stage(tmp_path / "traffic", tmp_path / "cam1.mp4", None, ("car", "person"), **quick)
    relabel(session, three())
    ask(session, 5, 20)
    answer(session)
    ask(session, 55)

    follow()
    edit_file(Path(shutil.copy("review.json", "fixed.json")), fix)
    assert "cam1_f000010" in follow() and human_frames(session) == [5, 10, 20]
    follow()
    assert {image["frame_index"] for image in request_of(session)["images"]} == {32, 55}

    assert "it is track 4" in follow()
    assert ids(session, UPPER) == [(1, 0, 39), (2, 40, 59)]
    assert ids(session, LOWER) == [(2, 0, 39), (1, 40, 59)]

    follow()
    assert human_frames(session) == []
    follow()
    assert session.classes() == {"car": ["van"], "person": [], "cyclist": []}
    assert "0,200 90,200 0,290" in follow() and len(session.zones.list()) == 2
    assert "cam2.mp4" in follow() and session.status().frames == 60
    follow()
    assert (folder_of(session) / "README.txt").read_text().startswith("Box parked cars too.")

    follow()
    status = json.loads(isa("status", "traffic", "--json").stdout)
    assert (status["ended_by"], status["unlabelled_frames"]) == ("finish", 0)
    assert "Swapped tracks 1 and 2" in follow() and session.status().state != "done"
    assert next(blocks, None) is None
