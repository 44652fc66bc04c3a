"""Starting an engine as a background process, and stopping any engine."""

import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError
from isa_core.engine.activity import Activity, read_activity
from isa_core.store.workspace import Workspace

_TIMEOUT_SECONDS = 120.0
_POLL_SECONDS = 0.1


class EngineControl:
    """`Session.engine`. It works through files in the session, and signals no process."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def activity(self) -> Activity:
        return read_activity(self._workspace)

    def start(self, module: Sequence[str] = ()) -> bool:
        """Runs `watch` in a process of its own, with its output in `engine.log`. Returns False
        if an engine is running already. `module` and its arguments replace `watch`."""
        workspace = self._workspace
        if workspace.engine_is_running():
            return False
        workspace.settings()  # a mistake in isa.toml is raised here, and not only logged
        process = detach(module or [f"{__package__}.daemon", str(workspace.root)], workspace.log)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while process.poll() is None and not workspace.engine_is_running():
            if time.monotonic() > deadline:
                raise IsaError(f"The engine is slow to start. See {workspace.log}.")
            time.sleep(_POLL_SECONDS)
        if process.poll() and not workspace.engine_is_running():
            cause = self.activity().error or f"It ended with status {process.returncode}."
            raise IsaError(f"The engine did not start. {cause} See {workspace.log}.")
        return True

    def stop(self) -> bool:
        """Asks the engine to end, and waits until it has. Returns False if none was running."""
        workspace, deadline = self._workspace, time.monotonic() + _TIMEOUT_SECONDS
        if not workspace.engine_is_running():
            return False
        while workspace.engine_is_running():
            if time.monotonic() > deadline:
                raise IsaError(
                    f"{workspace.root}: the engine is in a long step, and will stop after it. "
                    "Ending its process loses nothing either."
                )
            workspace.stop_request.touch()  # repeated, as a starting engine clears it
            time.sleep(_POLL_SECONDS)
        workspace.stop_request.unlink(missing_ok=True)
        return True


def detach(module: Sequence[str], log: Path) -> subprocess.Popen[bytes]:
    """Runs a Python module with no terminal, so that no hang-up or Ctrl-C reaches it."""
    with log.open("ab") as output:
        # -P: a session's folder has an `exchange` in it, which must not be imported.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *module],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    return process
