"""The manual's examples run, its links resolve, and it covers every command and setting."""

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

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*DOCS.glob("*.md"), *ROOT.glob("*.md")]


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "scripting.md").read_text(), re.S)[1]


def run_shell_loop(session, correct):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = f"correct() {{ {correct}; }}\n" + example("sh")
    environment = os.environ | {"PATH": path, "SESSION": str(session.path)}
    return subprocess.run(["sh", "-c", script], cwd=session.path.parent, env=environment).returncode


@pytest.mark.slow
def test_the_shell_loop(session, tmp_path):
    set_setting(session, "budget", 3)
    assert run_shell_loop(session, 'cp "$1" "$2"') == 0
    assert session.status().state == "done"
    assert len(json.loads((tmp_path / "labels.json").read_text())["images"]) == 60


@pytest.mark.slow
@pytest.mark.parametrize("correct", ['echo "{" > "$2"', "true", "false"])
def test_the_shell_loop_fails_if_a_round_is_not_submitted(session, tmp_path, correct):
    assert run_shell_loop(session, correct) == 1
    assert not (tmp_path / "labels.json").exists()


@pytest.fixture
def python_loop(tmp_path, footage, quick, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Session, "create", partial(Session.create, **quick | {"max_side": 64}))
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

    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_file_that_the_packages_need_goes_into_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = ["*.py", "*.pyc", ".*", *project["package-data"]["*"]]
    for package in project["packages"]["find"]["include"]:
        for path in filter(Path.is_file, (ROOT / package.rstrip("*")).rglob("*")):
            assert any(map(path.match, patterns)), path
