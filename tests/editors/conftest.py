"""The real tools, each in an environment of its own. `make test-editors` installs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def drive(tmp_path):
    """Runs `drivers/drive_TOOL.py` with that tool's Python, and returns the JSON it prints last."""
    if "ISA_EDITORS" not in os.environ:
        pytest.skip("the real editors are run by `make test-editors`")

    def run(tool, *arguments, cwd=None):
        python = Path(os.environ["ISA_EDITORS"], tool, "bin", "python").absolute()
        script = Path(__file__).parent / "drivers" / f"drive_{tool.replace('-', '_')}.py"
        (home := tmp_path / "home").mkdir(exist_ok=True)
        environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(home), "LANG": "C.UTF-8"}
        done = subprocess.run(
            [python, script, *map(str, arguments)],
            cwd=cwd or home,
            env=environment,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
