"""Text that several screens share. Users' text only ever becomes `Content`, never markup."""

import os
from datetime import timedelta
from pathlib import Path

from rich.text import Text
from textual.content import Content

from isa_core import Activity, Status
from isa_core.api import counted
from isa_tui.terminal import plain

_STATE_STYLES = {
    "working": "$text-accent",
    "waiting": "$text-primary",
    "done": "$text-success",
    "failed": "$text-error",
}


def text(value: object, style: str = "") -> Content:
    return Content.styled(plain(str(value)), style)


def cell(value: object, right: bool = False) -> Text:
    """For a table, which would read a `str` as markup."""
    return Text(plain(str(value)).replace("\n", " "), justify="right" if right else None)


def short_path(path: Path) -> str:
    """With ~ for the home folder."""
    home = Path.home()
    return f"~/{path.relative_to(home)}" if home in path.parents else str(path)


def parse_path(typed: str) -> Path:
    return Path(os.path.expanduser(typed.strip()))  # noqa: PTH111 (no error for a half-typed ~name)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def state_of(status: Status, activity: Activity) -> str:
    """One word for the session and its engine together."""
    if activity.state == "running":
        is_busy = activity.stage or status.state == "new"
        return "working" if is_busy and status.state != "waiting" else status.state
    if activity.state == "failed":
        return "failed"
    untouched = status.state == "new" and activity.state == "idle"
    return status.state if untouched or status.state == "done" else "paused"


def badge(state: str) -> Content:
    mark = {"working": "▶", "waiting": "◆", "done": "✔", "failed": "✘"}.get(state, "■")
    return text(f"{mark} {state}", _STATE_STYLES.get(state, "$text-warning"))


def next_step(status: Status, activity: Activity, unsettled: int) -> str:
    """`unsettled` counts the problems that need a decision."""
    folder = status.request and short_path(status.request.parent)
    correct = f"Correct {counted(status.waiting_frames, 'frame')} in {folder}"
    if activity.state == "failed":
        return "The engine failed. Press p to see why, and to resume."
    if status.refused_files:
        refused = f"Settle {counted(status.refused_files, 'refused file')} on the Round page (2)."
        return f"{refused} {correct}" if folder else refused
    if status.state == "done":
        if unsettled:
            return f"Settle {counted(unsettled, 'problem')} on the Round page (2), then export (e)."
        if status.draft_frames:
            return f"{counted(status.draft_frames, 'frame')} changed. Press p to ingest."
        if status.suspects:
            suspects = counted(len(status.suspects), "suspect frame")
            return f"Look at {suspects} with j on the Footage page (3), then export (e)."
        return "All done. Check the labels on the Footage page (3), and press e to export."
    if activity.state != "running":
        start = "start" if state_of(status, activity) == "new" else "resume"
        return f"Press p to {start} the engine." + (f" {correct}" if folder else "")
    return correct if folder else "Wait for the engine. It keeps running if you quit."
