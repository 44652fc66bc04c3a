"""What the engine is doing, as it leaves it in `engine.json` for any other process to read."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from isa_core.store.workspace import Workspace

EngineState = Literal["idle", "running", "stopped", "failed"]

_KILLED = (
    "The engine was killed, or its machine went down. If that happened during heavy work, it may "
    "have run out of memory. Nothing that was ingested is lost."
)


@dataclass(frozen=True)
class Activity:
    state: EngineState = "idle"
    """`idle`: none has run, or the last one came to its end. `stopped`: a person ended it."""
    stage: str | None = None
    done: int = 0
    total: int | None = None
    per_second: float | None = None
    device: str | None = None
    memory_used: int | None = None
    memory_total: int | None = None
    """Bytes."""
    losses: list[float] = field(default_factory=list)
    """Of the latest trainings, each the mean of a few steps."""
    error: str | None = None

    @property
    def seconds_left(self) -> float | None:
        if self.total is None or not self.per_second:
            return None
        return max(0, self.total - self.done) / self.per_second


ACTIVITY = TypeAdapter(Activity)


def last_report(workspace: Workspace) -> Activity:
    try:
        return ACTIVITY.validate_json(workspace.activity.read_bytes())
    except (OSError, ValidationError):
        return Activity()


def read_activity(workspace: Workspace) -> Activity:
    """The lock says whether an engine runs. The file says what it does, or how the last ended."""
    before = last_report(workspace)
    if workspace.engine_is_running():
        return replace(before, state="running", error=None)
    report = last_report(workspace)
    if report == before and report.state == "running":
        during = f" Its last stage was: {report.stage}." if report.stage else ""
        return replace(report, state="failed", stage=None, error=_KILLED + during)
    return report
