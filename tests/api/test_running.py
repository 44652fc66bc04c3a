"""The engine as a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from isa_core import IsaError, Progress, Session
from tests.support.helpers import answer_truthfully, engines_of, set_setting, until


@pytest.fixture(autouse=True)
def no_engine_is_left(session):
    yield
    for process in engines_of(session):
        process.kill()


@pytest.mark.slow
def test_start_and_stop_in_the_middle_of_training(session, footage, isa):
    set_setting(session, "steps", 100_000)
    assert "Started" in isa("start", session.path).stderr
    assert "already" in isa("start", session.path).stderr
    answer_truthfully(session, footage)
    until(lambda: session.engine.activity().stage == "Training" and session.engine.activity().done)
    engine = json.loads(isa("status", session.path, "--json").stdout)["engine"]
    assert engine["device"].startswith("cpu") and 0 < engine["memory_used"] < engine["memory_total"]
    assert session.engine.activity().seconds_left > 0
    assert not [c for process in engines_of(session) for c in process.net_connections("inet")]
    assert "Stopped" in isa("stop", session.path).stderr
    assert session.engine.activity().state == "stopped"
    assert "No engine" in isa("stop", session.path).stderr
    set_setting(session, "steps", 10)
    assert (session.step().round, session.engine.activity().state) == (2, "idle")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["isa stop", "SIGTERM"])
def test_a_watcher_in_the_foreground_is_seen_and_ends_cleanly(session, how):
    watcher = subprocess.Popen([sys.executable, "-m", "isa_tui", "watch", session.path])
    until((session.path / "engine.json").exists)
    until(lambda: "running" in (session.path / "engine.json").read_text())
    assert session.engine.activity().state == "running"
    session.engine.stop() if how == "isa stop" else watcher.terminate()
    assert watcher.wait(60) == (0 if how == "isa stop" else 1)
    assert session.engine.activity().state == "stopped"


@pytest.mark.slow
def test_an_engine_that_was_killed_is_told_from_one_that_failed(session):
    session.engine.start()
    until(lambda: "running" in (session.path / "engine.json").read_text())
    engines_of(session)[0].kill()
    until(lambda: session.engine.activity().state == "failed")
    assert "killed" in session.engine.activity().error
    session.engine.start()
    set_setting(session, "budget", "many")
    until(lambda: session.engine.activity().state == "failed")
    assert "`budget` is wrong" in session.engine.activity().error
    with pytest.raises(IsaError, match="budget"):
        session.engine.start()


def test_an_unexpected_error_is_reported_too(session, footage):
    class Faulty(Progress):
        def loss(self, value):
            raise KeyError("unheard of")

    answer_truthfully(session, footage)
    with pytest.raises(KeyError):
        Session(session.path, Faulty()).step()
    assert session.engine.activity().error == "KeyError: 'unheard of'"


@pytest.mark.slow
def test_a_round_completes_after_the_app_is_killed(session, footage):
    screen, terminal = pty.openpty()
    app = subprocess.Popen(
        [sys.executable, "-m", "isa_tui", session.path],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"},
        start_new_session=True,
    )
    os.set_blocking(screen, False)
    shown = bytearray()

    def shows(words):
        with open(screen, "rb", buffering=0, closefd=False) as output:
            shown.extend(output.read() or b"")
        return words in shown

    try:
        until(lambda: shows(b"to resume the engine"))
        os.write(screen, b"p")
        until(lambda: shows(b"Watching the exchange folder"))
        process = psutil.Process(app.pid)
        assert not process.net_connections("inet")
        assert not [part for part in process.memory_maps() if "libtorch" in part.path]
    finally:
        os.killpg(app.pid, signal.SIGKILL)
        app.wait()
        os.close(screen), os.close(terminal)
    answer_truthfully(session, footage)
    until(lambda: session.status().round == 2 and session.status().request)


def test_run_makes_a_session_once(session, footage, isa, monkeypatch):
    monkeypatch.setattr("isa_tui.commands.start.on_terminal", lambda: True)
    monkeypatch.setattr("isa_tui.commands.start.exec_isa", lambda *words: opened.append(words[-1]))
    monkeypatch.chdir(session.path.parent)
    opened, started = [], []
    monkeypatch.setattr("isa_core.api.background.EngineControl.start", lambda e: started.append(e))
    command = ("run", footage / "tank.mp4", "--classes")
    assert (
        "other footage or classes"
        in isa(*command, "crab", "--session", session.path, code=1).stderr
    )
    assert "Resuming" in isa(*command, "fish", "--session", session.path).stderr
    assert len(started) == 1
    model = json.loads(
        (session.path / "isa.toml").read_text().split("\nmodel = ")[1].split("\n")[0]
    )
    isa(*command, "fish", "--model", model)
    assert opened == [str(session.path), "tank-isa"]
    assert "tank-isa" in isa("sessions").stdout


def test_without_a_terminal_there_is_no_app(session, isa):
    assert "needs a terminal" in isa(session.path, code=1).stderr
    assert "Correct:" in isa(code=2).stderr
    assert "No such command" in isa("stpe", code=2).stderr
    assert "tank_f000030  waiting" in isa("frames", session.path).stdout
    assert "Round 1 asks" in isa("log", session.path).stdout
