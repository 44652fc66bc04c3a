"""The first screen: the sessions under the current folder, and recently opened ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from isa_core import IsaError, Session
from isa_tui import preferences
from isa_tui.app.dialogs.new_session import NewSession
from isa_tui.app.formatting import badge, cell, short_path, state_of, text
from isa_tui.app.widgets import KeyBar, LiveTable, LiveText
from isa_tui.app.workers import Poll, WorkerHost

_BAR_WIDTH = 10


class SessionsScreen(Screen[None], WorkerHost):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", priority=True, tooltip="Open this session"),
        Binding("n", "new", "New", tooltip="Create a session"),
        Binding("p", "pause", "Pause/run", tooltip="Pause or resume this session's engine"),
    ]

    @dataclass
    class Selected(Message):
        path: Path

    def compose(self) -> ComposeResult:
        with Horizontal(classes="bar"):
            yield Static("[b]isa[/]  Interactive Self-Annotation", classes="grow")
            yield Static("[$foreground-muted]? help")
        yield LiveTable("Session", "State", "Round", "Reviewed", "Frames", "In", id="sessions")
        yield LiveText("Looking for sessions.", id="next")
        yield KeyBar()

    def on_mount(self) -> None:
        self._table = self.query_one(LiveTable)
        self._table.border_title = "Sessions"
        self._poll = Poll(self, 1.5, _rows, self._show, self.notify_error)

    def on_screen_resume(self) -> None:
        self._poll.now()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self._table.selected:
            self.post_message(self.Selected(Path(self._table.selected)))

    def action_new(self) -> None:
        def created(path: Path | None) -> None:
            if path:
                self.post_message(self.Selected(path))

        self.app.push_screen(NewSession(), created)

    def action_pause(self) -> None:
        if selected := self._table.selected:
            self.run_in_thread(lambda: _toggle(Session(selected)), lambda _: self._poll.now())

    def _show(self, rows: dict[str, Sequence[Text]]) -> None:
        self._table.show(rows)
        empty = f"No session under {short_path(Path.cwd())} yet. Press n to create one."
        advice = "Open a session, or press n to create one." if rows else empty
        self.query_one(LiveText).show(text(advice))


def _toggle(session: Session) -> None:
    if not session.engine.stop():
        session.engine.start()


def _rows() -> dict[str, Sequence[Text]]:
    rows: dict[str, Sequence[Text]] = {}
    for path in preferences.known_sessions():
        try:
            session = Session(path)
            status, activity = session.status(), session.engine.activity()
        except (IsaError, OSError):  # opening it shows the error
            facts = [cell("✘ unreadable"), cell(""), cell(""), cell("")]
        else:
            full = min(_BAR_WIDTH, _BAR_WIDTH * status.reviewed_frames // status.budget_frames)
            bar = "█" * full + "░" * (_BAR_WIDTH - full)
            facts = [
                cell(badge(state_of(status, activity)).plain),
                cell(status.round, right=True),
                cell(f"{bar} {status.reviewed_frames}/{status.budget_frames}"),
                cell(f"{status.frames:,}", right=True),
            ]
        rows[str(path)] = [cell(path.name), *facts, cell(short_path(path.parent))]
    return rows
