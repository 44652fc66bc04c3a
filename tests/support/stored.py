"""Stores a session of the present format in tests/sessions/: `python -m tests.support.stored`.

Run it once for each new format. The ones that are there are never made again.
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

from isa_core import Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.settings import DEFAULT_MODEL
from isa_core.store.database import FORMAT_VERSION
from tests.support.helpers import BOX, answer_truthfully, drop, exported, request_of, set_setting

FOLDER = Path(__file__).parents[1] / "sessions"


def facts(session):
    """What every later version must still make of it."""
    status = asdict(session.status())
    kept = {key: status[key] for key in ("state", "round", "frames", "reviewed_frames", "classes")}
    kept |= {
        "edits": [one["edits"] for one in status["rounds"]],
        "problems": len(status["problems"]),
    }
    kept |= {"aliases": session.classes(), "decisions": list(session.decide.standing().values())}
    labels = exported(session)
    keys = "image_id", "category_id", "bbox", "origin", "track_id"
    return kept | {"boxes": [[box[key] for key in keys] for box in labels["annotations"]]}


def main():
    from tests.support.tiny import save_tiny

    target = FOLDER / f"format-{FORMAT_VERSION}"
    assert not target.with_suffix(".zip").exists()
    with tempfile.TemporaryDirectory(prefix="example-") as scratch:
        (home := Path(scratch, "project")).mkdir()
        make_aquarium(home / "tank.mp4", Path(scratch, "truth.json"), 20)
        model = save_tiny("detr", Path(scratch, "model"))
        settings = {"model": model, "max_side": 192, "budget": 10, "training": {"steps": 40}}
        session = Session.create(home / "session", home / "tank.mp4", CLASSES, **settings)
        session.step()
        answer_truthfully(session, Path(scratch))
        session.step()
        drop(session, {0: [BOX]}, "rival.json", number=1)
        drop(session, {request_of(session)["images"][0]["frame_index"]: [BOX]})
        session.alias_class("carp", "fish")
        session.decide.accept("tank_f000001")
        session.step()
        set_setting(session, "model", DEFAULT_MODEL)
        (home / "facts.json").write_text(json.dumps(facts(session)))
        (home / "exported.json").unlink()
        for name in ("cache", "models"):
            shutil.rmtree(session.path / name)
        (session.path / "engine.json").unlink()
        shutil.make_archive(target, "zip", home)


if __name__ == "__main__":
    main()
