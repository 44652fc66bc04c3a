"""What is read of an archive, a folder or a loose file, whatever the files are called."""

import gzip
import io
import json
import tarfile
from pathlib import Path

import pytest

from exchange import limits, returns
from exchange.clutter import is_label_file
from exchange.errors import BadFile
from exchange.submission import Submission
from tests.support import dialects
from tests.support.dialects import unpack, zipped
from tests.support.helpers import folder_of
from tests.support.staging import FISH, SIZE, TURTLE, named

FRAMES = named({0: [FISH, TURTLE]})
(COCO,) = dialects.coco(FRAMES, SIZE).values()
ROWS = "0 0.5 0.5 0.25 0.25\n"


def tarred(members, compression="gz", links=()):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            content = content if isinstance(content, bytes) else content.encode()
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for name, kind, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    return buffer.getvalue()


def members(source):
    submission = (
        Submission.read(source) if isinstance(source, Path) else Submission("a.json.gz", source)
    )
    return {str(member.path): member.document for member in returns.parse(submission).members}


def classes(source):
    (document,) = members(source).values()
    return None if document.numbered else document.classes


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_is_read_like_a_zip(compression):
    files = {"./x/a.json": COCO, "x/a.jpg": b"\xff" * 999, "x/._a.json": b"\0\5", "x/DONE": ""}
    content = tarred(files, compression)
    assert list(members(content)) == ["x/a.json"]
    assert list(members(zipped({"b.tgz": content}))) == ["b.tgz/x/a.json"]
    assert list(map(str, returns.parse(Submission("a", content)).done)) == ["x"]


def test_one_compressed_file_is_read():
    assert list(members(gzip.compress(COCO.encode()))) == ["a.json"]


@pytest.mark.parametrize("compression", ["", "gz"])
def test_a_tar_that_is_cut_off_is_refused(compression):
    content = tarred({"a.txt": ROWS, "b.txt": ROWS}, compression)
    for length in range(0, min(len(content), 2560), 1 if compression else 64):
        with pytest.raises(BadFile):
            members(content[:length])


def test_a_tar_has_the_limits_of_a_zip(monkeypatch):
    header = tarfile.TarInfo("a.json")
    header.size = limits.MAX_LABEL_BYTES + 1
    with pytest.raises(BadFile, match="64 MiB"):
        members(gzip.compress(header.tobuf()))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    for name in ("a.json", "a.jpg"):
        with pytest.raises(BadFile, match="unpacked"):
            members(tarred({name: b" " * 2**22}))
    monkeypatch.setattr(limits, "MAX_MEMBERS", 3)
    with pytest.raises(BadFile, match="more than 3 files"):
        members(tarred({f"{number}.jpg": "" for number in range(4)}))


def test_links_in_a_tar_are_read_or_named():
    twin = tarred({"a.txt": ROWS}, links=[("b.txt", tarfile.LNKTYPE, "a.txt")])
    assert list(members(twin)) == ["a.txt", "b.txt"]
    with pytest.raises(BadFile, match="done is only a link"):
        members(tarred({"a.txt": ROWS}, links=[("done", tarfile.SYMTYPE, "../mine")]))


@pytest.mark.parametrize(("start", "kind"), [(b"7z\xbc\xaf'\x1c", "7z"), (b"Rar!\x1a\7\0", "RAR")])
def test_other_archives_are_refused_by_name(start, kind):
    for content in (start, zipped({"a.json": COCO, "fixes.bin": start})):
        with pytest.raises(BadFile, match=f"is a {kind} archive.*Unpack it"):
            members(content)


@pytest.mark.parametrize(
    "name", ["labels.txt", "test.txt", "notes.json", "readme-fixed.json", "README", "done.txt"]
)
@pytest.mark.parametrize("write", dialects.ALL)
def test_content_makes_a_label_file_under_any_name(tmp_path, name, write):
    *_, text = write(FRAMES, SIZE).values()
    unpack({name: text}, tmp_path / "x", "utf-16")
    assert is_label_file(tmp_path / "x" / name)
    if write is not dialects.yolo or name != "README":
        assert list(members(tmp_path / "x")) == [f"x/{name}"]


def test_what_comes_along_is_no_label_file(staged, tmp_path):
    files = {
        "labels.txt": "fish\nturtle\n",
        "Classes.txt": "1\n2\n3\n4\n",
        "street.yaml": "names: [0, 1, 2, 3]",
        "test.txt": "data/tank_f000000.jpg\n",
        "val.txt": "",
        "notes.json": json.dumps({"categories": [{"id": 0, "name": "fish"}], "info": {}}),
        "manifest.jsonl": '{"version":"1.1"}\n{"name":"tank_f000000"}',
        "DONE.txt": "All done",
    }
    unpack(files, tmp_path / "x")
    ours = folder_of(staged(editor="label-studio"))
    paths = [*(tmp_path / "x").iterdir(), ours / "README.txt", ours / "label-config.xml"]
    assert list(filter(is_label_file, paths)) == []


def test_linked_folders_are_followed_once(tmp_path):
    unpack({"mine/a.txt": ROWS, "elsewhere/b.txt": ROWS}, tmp_path)
    for name, target in (("more", "elsewhere"), ("again", "mine"), ("up", ".")):
        (tmp_path / "mine" / name).symlink_to(tmp_path / target)
    assert list(members(tmp_path / "mine")) == ["mine/a.txt", "mine/more/b.txt"]
    (tmp_path / "mine/c.txt").symlink_to("gone")
    with pytest.raises(BadFile, match=r"c\.txt is a link"):
        members(tmp_path / "mine")


@pytest.mark.parametrize(
    "listing",
    [
        {"d/x/Classes.txt": "turtle\nfish"},
        {"d/x/classes.names": "turtle\r\nfish\r\n"},
        {"d/x/_darknet.labels": "turtle\nfish"},
        {"d/predefined_classes.txt": "0: turtle\n1: fish"},
        {"d/reef.yaml": "names: {1: fish, 0: turtle}", "d/x/args.yaml": "epochs: 3"},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_class_list_is_found_under_its_usual_names(tmp_path, listing, encoding):
    unpack(files := listing | {"d/x/a.txt": ROWS}, tmp_path, encoding)
    for source in (zipped(files), tmp_path / "d", tmp_path / "d/x", tmp_path / "d/x/a.txt"):
        assert classes(source) == ["turtle"]


def test_a_class_list_beside_the_zip_or_in_a_folder_of_its_own(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"a.txt": ROWS}))
    (tmp_path / "classes.txt").write_text("turtle")
    assert classes(tmp_path / "a.zip") == ["turtle"]
    assert classes(zipped({"labels/a.txt": ROWS, "cfg/obj.names": "turtle"})) == ["turtle"]


def test_class_lists_that_disagree_are_refused():
    with pytest.raises(BadFile, match="number the classes differently"):
        members(zipped({"a.txt": ROWS, "classes.txt": "a\nb", "data.yaml": "names: [b, a]"}))


def test_a_rounds_own_class_list_does_not_apply_to_an_export(tmp_path):
    unpack({"r/classes.txt": "fish", "r/request.json": COCO, "r/done/labels/a.txt": ROWS}, tmp_path)
    assert classes(tmp_path / "r/done/labels/a.txt") is None
    assert members(tmp_path / "r")["r/done/labels/a.txt"].numbered


def test_a_label_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(10**9)
    monkeypatch.delattr(Path, "read_bytes")
    for path in (tmp_path / "a.json", tmp_path):
        for largest in (limits.MAX_LABEL_BYTES, limits.MAX_IMPORT_BYTES):
            with pytest.raises(BadFile, match=f"{largest >> 20} MiB"):
                Submission.read(path, largest)
