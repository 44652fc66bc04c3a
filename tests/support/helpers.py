"""An annotator's hands: plain JSON and plain files, with none of the product's own readers."""

import json
import re
import time

import psutil

from exchange.folder import RoundFolder
from isa_core.api.annotator import Annotator

BOX = [10.25, 20.5, 30.125, 40.0]


def folder_of(session, number=None):
    return session.path / "exchange" / f"round-{number or session.status().round:03d}"


def request_of(session, number=None):
    return json.loads((folder_of(session, number) / "request.json").read_text())


def drawn(request, boxes):
    """The request cut down to the frames in `boxes`: {frame index: [bbox, ...]}."""
    images = [image for image in request["images"] if image["frame_index"] in boxes]
    annotations = [
        {"id": 1, "image_id": image["id"], "category_id": 1, "bbox": bbox}
        for image in images
        for bbox in boxes[image["frame_index"]]
    ]
    return request | {"images": images, "annotations": annotations}


def save(path, data):
    path.write_text(json.dumps(data))
    return path


def drop(session, boxes, name="export.json", number=None):
    return save(
        folder_of(session, number) / "done" / name, drawn(request_of(session, number), boxes)
    )


def exported(session):
    path = session.path.parent / "exported.json"
    session.export(path)
    return json.loads(path.read_text())


def human_boxes(session):
    """{frame index: [bbox, ...]} for the frames with boxes whose origin is a person."""
    data, found = exported(session), {}
    frames = {image["id"]: image["frame_index"] for image in data["images"]}
    for box in data["annotations"]:
        if box["origin"] == "human":
            found.setdefault(frames[box["image_id"]], []).append(box["bbox"])
    return found


def answer_truthfully(session, footage):
    annotator = Annotator(footage / "truth.json", session.labels(), 0.5)
    annotator.answer(RoundFolder(folder_of(session)))


def set_setting(session, name, value):
    path = session.path / "isa.toml"
    text, found = re.subn(rf"(?m)^{name} = .*$", f"{name} = {json.dumps(value)}", path.read_text())
    assert found == 1
    path.write_text(text)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "engine.lock")
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def engines_of(session):
    running = psutil.process_iter(["cmdline"])
    return [
        p
        for p in running
        if (p.info["cmdline"] or [])[-2:] == ["isa_core.api.daemon", str(session.path.resolve())]
    ]
