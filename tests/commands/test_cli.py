import json
import os
import pty
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version

import click
import pytest

from isa_tui.cli import main
from tests.support.helpers import BOX, drop, folder_of, human_boxes

ISA = [sys.executable, "-m", "isa_tui"]


def test_the_main_job_from_the_command_line(isa, tmp_path, footage, tiny_model):
    session, labels = tmp_path / "my session", tmp_path / "out" / "labels.json"
    made = isa(
        "init",
        session,
        footage / "tank.mp4",
        "--classes",
        "fish, turtle,Pedestrians,[red]行人'\"",
        "--model",
        tiny_model,
        "--budget",
        "3",
    )
    assert "'Pedestrians': the detector knows it as 'person'" in made.stderr
    assert "'fish': new to the detector" in made.stderr
    assert made.stderr.splitlines()[-1].startswith(f"Next: Run isa step '{session}'")
    (session / "isa.toml").write_text(
        f"model = '{tiny_model}'\nbudget = 3\ntarget = 0\nmax_side = 128\n[training]\nsteps = 10"
    )
    assert json.loads(isa("status", session, "--json").stdout)["state"] == "new"
    for command in ("auto", "step", "submit --yes", "step"):
        result = isa(*command.split(), session)
        assert result.stdout == "" and result.stderr.splitlines()[-1].startswith("Next: ")
    status = json.loads(isa("status", session, "--json").stdout)
    assert status["request"] == str(session / "exchange" / "round-002" / "request.json")
    keys = ("state", "round", "frames", "reviewed_frames", "problems")
    assert [status[key] for key in keys] == ["waiting", 2, 60, 1, []]
    assert "[red]行人'\"" in isa("status", session).stdout
    effort = json.loads(
        isa("simulate", session, "--truth", footage / "truth.json", "--json").stdout
    )
    assert effort["opened"] == 5
    assert "Done" in isa("watch", session).stderr
    isa("export", session, "--format", "coco", "-o", labels)
    scores = json.loads(isa("evaluate", labels, footage / "truth.json", "--json").stdout)
    assert scores["classes"]["fish"]["recall"] > 0
    assert "SIU" in isa("evaluate", labels, footage / "truth.json").stdout


def test_step_exits_1_for_a_refused_file_and_still_takes_the_others(isa, session):
    (folder_of(session) / "done" / "cut.json").write_text('{"images": [{"id"')
    drop(session, {0: [BOX]})
    assert "cut.json: the JSON is cut off" in isa("step", session.path, code=1).stderr
    assert human_boxes(session) == {0: [BOX]}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gone.mp4", [], "gone.mp4: no such file"),
        ("junk.mp4", [], "junk.mp4: cannot be read as a video"),
        ("cut.mp4", [], "cut.mp4: cannot be read as a video"),
        ("empty", [], "holds no videos or images"),
        ("tank.mp4", ["--model", "./no/such/folder"], "neither a file, a folder nor a hub"),
        ("tank.mp4", ["--model", "empty"], "has no config.json"),
        ("tank.mp4", ["--model", "broken"], "broken: cannot be used as a detector"),
        ("tank.mp4", ["--device", "cuda:99"], "no device 'cuda:99'"),
        ("tank.mp4", ["--classes", "a,A"], "named twice"),
    ],
)
def test_init_explains_an_error_and_leaves_nothing(
    isa, tmp_path, footage, tiny_model, monkeypatch, source, options, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(footage / "tank.mp4", tmp_path)
    (tmp_path / "junk.mp4").write_text("not a video")
    (tmp_path / "cut.mp4").write_bytes((footage / "tank.mp4").read_bytes()[:5000])
    (tmp_path / "empty").mkdir()
    (shutil.copytree(tiny_model, tmp_path / "broken") / "model.safetensors").write_bytes(b"x")
    result = isa("init", "s", source, "--classes", "a", "--model", tiny_model, *options, code=1)
    assert message in result.stderr
    assert not (tmp_path / "s").exists()


def test_init_never_writes_over_a_session(isa, session, footage):
    result = isa("init", session.path, footage / "tank.mp4", "--classes", "a", code=1)
    assert "already exists" in result.stderr


class NoSuchModel(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_HEAD


@pytest.mark.parametrize(("up", "message"), [(True, "no such model"), (False, "cannot be reached")])
def test_an_unknown_model_is_told_from_a_dead_network(tmp_path, footage, up, message):
    with HTTPServer(("127.0.0.1", 0), NoSuchModel) as hub:
        if up:
            threading.Thread(target=hub.serve_forever, daemon=True).start()
        else:
            hub.socket.close()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        arguments = [
            "init",
            tmp_path / "s",
            footage / "tank.mp4",
            "--classes",
            "a",
            "--model",
            "a/b",
        ]
        result = subprocess.run([*ISA, *arguments], env=environment, capture_output=True, text=True)
        if up:
            hub.shutdown()
    assert result.returncode == 1
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("budget", ["0", "150%", "0.15", "-3", "many"])
def test_a_wrong_budget_is_wrong_usage(isa, budget):
    assert "15%" in isa("init", "s", "v.mp4", "--classes", "a", "--budget", budget, code=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget = 15%", "not valid TOML"),
        ("bugdet = 3", "`bugdet` is not a setting"),
        ("seed = -1", "`seed` is wrong"),
    ],
)
def test_a_mistake_in_the_settings_is_named(isa, session, text, message):
    (session.path / "isa.toml").write_text(text)
    assert f"isa.toml: {message}" in isa("step", session.path, code=1).stderr


def test_the_help_lists_every_command_once_under_its_task(isa):
    sections = re.findall(r"(?m)^(\w+):\n((?:  .+\n)+)", isa("--help").stdout)[1:]
    titles = [title for title, _ in sections]
    names = [line.split()[0] for _, lines in sections for line in lines.splitlines()]
    assert titles == ["Start", "Correct", "Change", "Inspect", "Export", "Maintain"]
    assert sorted(names) == sorted(main.commands) and len(names) == 33


@pytest.mark.parametrize("path", [[], ["decide"], ["classes"], ["zone"]], ids=str)
def test_no_summary_is_cut_off_or_wrapped_at_80_columns(monkeypatch, path):
    monkeypatch.setenv("COLUMNS", "80")
    group = main.commands[path[0]] if path else main
    lines = group.get_help(click.Context(group)).splitlines()
    assert max(map(len, lines)) <= 80
    for command in group.commands.values():
        summary = command.help.partition("\n\n")[0].strip()
        assert any(line.split(None, 1) == [command.name, summary] for line in lines), summary


def test_help_status_the_app_and_an_idle_step_import_no_torch(later):
    program = (
        "import sys; from isa_tui.cli import main\n"
        "for words in ['--help'], ['status', sys.argv[1]]:\n"
        "    main(words, standalone_mode=False)\n"
        "import isa_tui.app.app\n"
        "assert not {'av', 'cv2', 'scipy', 'torch'} & sys.modules.keys()\n"
        "main(['step', sys.argv[1]], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, later.path]).returncode == 0


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere():
    program = "from isa_tui.terminal import reporter; list(reporter().track(range(3), '[b]x', 3))"
    command, environment = [sys.executable, "-c", program], {"TERM": "xterm"}
    assert subprocess.run(command, env=environment, capture_output=True).stderr == b"[b]x...\n"
    screen, terminal = pty.openpty()
    subprocess.run(command, env=environment, stderr=terminal)
    shown = os.read(screen, 10000).decode()
    os.close(screen), os.close(terminal)
    assert "[b]x" in shown and "left" in shown


def test_the_demo_writes_a_video_and_goes_on_where_it_stopped(
    isa, tmp_path, tiny_model, monkeypatch
):
    from isa_core.api.demo import Demo
    from isa_core.media.video import index_video
    from isa_core.progress import Progress

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("isa_core.api.demo._FRAMES", 20)
    Demo.in_new_folder().open(
        Progress(), model=str(tiny_model), max_side=128, training={"steps": 10}
    )
    assert Demo.in_new_folder().folder.name == "isa-demo-2"
    assert "After round 3" in isa("demo", "isa-demo").stdout
    assert len(index_video(tmp_path / "isa-demo" / "annotated.mp4", Progress()).frames) == 20
    assert "waits for your corrections" in isa("demo", "isa-demo", "--manual").stderr
    assert "holds other files" in isa("demo", tmp_path, code=1).stderr


def test_a_shell_completes_commands_options_and_choices(isa):
    def completions(words):
        script = f"""eval "$(isa completion bash)"
        COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}
        _isa_completion isa; echo "${{COMPREPLY[@]}}" """
        path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
        done = subprocess.run(
            ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True
        )
        return done.stdout.decode().split()

    assert completions("isa do") == ["doctor"]
    assert completions("isa init s --strategy h") == ["hierarchical"]
    assert completions("isa decide undo nowhere --h") == ["--help"]
    assert all("_ISA_COMPLETE" in isa("completion", shell).stdout for shell in ("zsh", "fish"))
    assert version("isa") in isa("--version").stdout
