import gc
import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from exchange import stability
from isa_core import Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_tui.cli import main
from tests.support.helpers import answer_truthfully, set_setting
from tests.support.staging import stage
from tests.support.tank import relabel, three

os.environ.setdefault("OMP_NUM_THREADS", "1")  # trained weights depend on the number of threads
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def files_are_quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(stability, "SETTLE_SECONDS", 0.02)


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.getbasetemp() / "homes" / uuid.uuid4().hex
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))


@pytest.fixture(autouse=True)
def own_process_settings():
    """The command changes them for the whole process."""
    threshold, handler = gc.get_threshold(), signal.getsignal(signal.SIGTERM)
    yield
    gc.set_threshold(*threshold)
    signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)


@pytest.fixture(scope="session")
def shared():
    if "ISA_SHARED" not in os.environ:
        pytest.skip("ISA_SHARED does not name the folder with real footage")
    return Path(os.environ["ISA_SHARED"])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A DETR with random weights. It detects nothing, but a head can learn from its features."""
    from tests.support.tiny import save_tiny

    return save_tiny("detr", tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """A folder with the 60-frame clip tank.mp4 and its truth.json."""
    folder = tmp_path_factory.mktemp("footage")
    make_aquarium(folder / "tank.mp4", folder / "truth.json", 60)
    return folder


@pytest.fixture(scope="session")
def quick(tiny_model):
    """Settings for tests of the protocol, where the labels need not be good."""
    return {"model": str(tiny_model), "max_side": 192, "training": {"steps": 10}, "device": "cpu"}


@pytest.fixture(scope="session")
def first_round(tmp_path_factory, footage, quick):
    path = tmp_path_factory.mktemp("template") / "session"
    settings = quick | {"budget": 9, "strategy": "even", "training": {"steps": 40}}
    Session.create(path, [footage / "tank.mp4"], CLASSES, **settings).step()
    return path


@pytest.fixture(scope="session")
def second_round(tmp_path_factory, first_round, footage):
    session = Session(shutil.copytree(first_round, tmp_path_factory.mktemp("template") / "session"))
    answer_truthfully(session, footage)
    session.step()
    set_setting(session, "steps", 10)
    return session.path


@pytest.fixture
def session(first_round, tmp_path):
    """Waiting in round 1 for frames 0, 30 and 59, which have no proposals."""
    session = Session(shutil.copytree(first_round, tmp_path / "session"))
    set_setting(session, "steps", 10)
    return session


@pytest.fixture
def later(second_round, tmp_path):
    """Waiting in round 2 for frames 15 and 44, which have proposals."""
    return Session(shutil.copytree(second_round, tmp_path / "later"))


@pytest.fixture(scope="session")
def templates():
    return {}


@pytest.fixture
def staged(footage, templates, tmp_path, tmp_path_factory):
    """Makes a session that waits for frames 0, 30 and 59 with `staging.PROPOSALS`."""

    def make(*arguments, **settings):
        if (key := repr((arguments, settings))) not in templates:
            path = tmp_path_factory.mktemp("template") / "staged"
            templates[key] = stage(path, footage / "tank.mp4", *arguments, **settings).path
        return Session(shutil.copytree(templates[key], tmp_path / "staged"))

    return make


@pytest.fixture
def tank(staged):
    """Has two fish and a turtle on every frame, as the tracks 1 to 3, and no round yet."""
    session = staged(None)
    session = Session(session.path.rename(session.path.with_name("tank")))
    relabel(session, three())
    return session


@pytest.fixture
def isa():
    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
