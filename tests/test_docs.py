"""The manual's examples, run as they stand."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import pytest

from isa_core import IsaError, Session
from isa_core.settings import Settings
from isa_tui.cli import main
from tests.support.helpers import set_setting

DOCS = Path(__file__).parent.parent / "docs"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "scripting.md").read_text(), re.S)[1]


def run_shell_loop(session, correct):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = f"correct() {{ {correct}; }}\n" + example("sh")
    environment = os.environ | {"PATH": path, "SESSION": str(session.path)}
    return subprocess.run(["sh", "-c", script], cwd=session.path.parent, env=environment).returncode


def test_the_shell_loop(session, tmp_path):
    set_setting(session, "budget", 3)
    assert run_shell_loop(session, 'cp "$1" "$2"') == 0
    assert session.status().state == "done"
    assert len(json.loads((tmp_path / "labels.json").read_text())["images"]) == 60


@pytest.mark.parametrize("correct", ['echo "{" > "$2"', "true", "false"])
def test_the_shell_loop_fails_if_a_round_gets_no_answer(session, tmp_path, correct):
    assert run_shell_loop(session, correct) == 1
    assert not (tmp_path / "labels.json").exists()


@pytest.fixture
def python_loop(tmp_path, footage, quick, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Session, "create", partial(Session.create, **quick))
    return lambda correct: exec(
        example("python"), {"video": footage / "tank.mp4", "correct": correct}
    )


def test_the_python_loop(python_loop, tmp_path):
    python_loop(shutil.copy)
    assert Session("traffic").status().reviewed_frames == 6
    assert (tmp_path / "labels.json").exists()


def test_the_python_loop_ends_at_a_refused_file(python_loop):
    with pytest.raises(IsaError, match=r"corrected\.json"):
        python_loop(lambda _, path: path.write_text("{"))


def test_every_setting_is_in_the_manual():
    names = []
    for name, value in Settings().model_dump().items():
        names += [f"{name}.{inner}" for inner in value] if isinstance(value, dict) else [name]
    manual = (DOCS / "commands.md").read_text()
    assert [name for name in names if f"| `{name}` |" not in manual] == []


def test_every_command_is_in_the_manual():
    manual = (DOCS / "commands.md").read_text()
    assert [name for name in main.commands if f"`isa {name}" not in manual] == []


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                name,
                anchor,
            )


def test_every_file_that_the_packages_need_goes_into_the_wheel():
    project = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = ["*.py", "*.pyc", ".*", *project["package-data"]["*"]]
    for package in project["packages"]["find"]["include"]:
        for path in filter(Path.is_file, (DOCS.parent / package.rstrip("*")).rglob("*")):
            assert any(map(path.match, patterns)), path
