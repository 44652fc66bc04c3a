"""Files that are too large, too deep, or try to reach outside."""

import json
import os
from pathlib import Path

import pytest

from exchange import limits, returns
from exchange.errors import BadFile
from exchange.submission import Submission
from tests.support import dialects
from tests.support.dialects import zipped
from tests.support.helpers import folder_of, snapshot
from tests.support.staging import FISH, SIZE, named, reviewed, scan


def parse(content, name="a"):
    return returns.parse(
        Submission(name, content if isinstance(content, bytes) else content.encode())
    )


@pytest.mark.parametrize("write", dialects.ALL)
def test_too_many_boxes_on_a_frame(write):
    with pytest.raises(BadFile, match="limit is 2000"):
        parse(zipped(write(named({0: [FISH] * 2001}), SIZE)))


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]"), ("<a>", "</a>")])
@pytest.mark.parametrize("depth", [limits.MAX_NESTING + 2, 100_000])
def test_nesting(opening, closing, depth):
    with pytest.raises(BadFile, match="limit is 200 levels"):
        parse(opening * depth + closing * depth)


def test_sizes(tmp_path, monkeypatch):
    with pytest.raises(BadFile, match="64 MiB"):
        parse(zipped({"a.json": b" " * (limits.MAX_LABEL_BYTES + 1)}))
    with (tmp_path / "huge.zip").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    for path in (tmp_path / "huge.zip", tmp_path):
        with pytest.raises(BadFile, match="1024 MiB"):
            Submission.read(path)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    inner = zipped({"a.json": b" " * 600_000})
    with pytest.raises(BadFile, match="unpacked"):
        parse(zipped({"a.zip": inner, "b.zip": inner}))


def test_zips_in_zips_and_too_many_members(monkeypatch):
    twice = zipped({"done/a.zip": zipped(dialects.coco(named({0: []}), SIZE))})
    assert len(parse(twice).members) == 1
    with pytest.raises(BadFile, match="zip in a zip in a zip"):
        parse(zipped({"b.zip": twice}))
    monkeypatch.setattr(limits, "MAX_MEMBERS", 3)
    with pytest.raises(BadFile, match="more than 3 files"):
        parse(zipped({f"{number}.jpg": "" for number in range(4)}))


@pytest.mark.parametrize(
    "text",
    [
        "<annotations><meta><task><size>9000000</size></task></meta></annotations>",
        "9000000,1,1,1,1,1",
    ],
)
def test_a_small_file_cannot_claim_millions_of_frames(text):
    with pytest.raises(BadFile, match="1000000"):
        parse(text)


def test_xml_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("fish")
    for entity in ('"fish"', f'SYSTEM "{(tmp_path / "secret").as_uri()}"'):
        with pytest.raises(BadFile, match="never expanded"):
            parse(f"<!DOCTYPE a [<!ENTITY e {entity}>]><annotation><name>&e;</name></annotation>")


def test_a_path_in_a_zip_is_never_written_to(staged, tmp_path):
    session = staged()
    (text,) = dialects.coco(named({0: [FISH]}), SIZE).values()
    members = dict.fromkeys(["../../../a.json", str(tmp_path / "b.json"), "..\\..\\c.json"], text)
    (folder_of(session) / "done" / "a.zip").write_bytes(zipped(members))
    before = snapshot(tmp_path)
    scan(session)
    new = snapshot(tmp_path).keys() - before.keys()
    assert sorted(path.parent.name for path in new) == ["journal", "returns"]
    assert reviewed(session) == {0: [FISH]}


def test_something_unknown_in_a_zip_is_skipped_unless_it_names_a_frame():
    files = dialects.coco(named({0: []}), SIZE) | {"notes.txt": "Hello", "model.pt": b"\x80\xff"}
    assert len(parse(zipped(files)).members) == 1
    with pytest.raises(BadFile, match=r"in mine\.json: not a label file"):
        parse(zipped(files | {"mine.json": json.dumps({"tank_f000000.jpg": []})}))


def test_a_file_that_may_not_be_read_is_refused_until_it_may(staged, monkeypatch):
    session = staged()
    folder, read_bytes = folder_of(session), Path.read_bytes
    dialects.unpack(dialects.labelme(named({0: [FISH]}), SIZE, reviewed=True), folder)

    def as_another_account(path):  # root, as which tests may run, can read anything
        if not path.stat().st_mode & 0o040:
            raise PermissionError(13, "Permission denied", str(path))
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", as_another_account)
    (folder / "tank_f000000.json").chmod(0o600)
    (folder / "DONE").touch()
    assert "chmod" in scan(session).problems[0]
    assert reviewed(session) == {}
    (folder / "tank_f000000.json").chmod(0o640)
    assert scan(session).problems == []
    assert reviewed(session)[0] == [FISH]


def test_a_pipe_in_the_folder_is_not_waited_on(staged):
    session = staged()
    os.mkfifo(folder_of(session) / "done" / "a.json")
    assert scan(session).problems == []
