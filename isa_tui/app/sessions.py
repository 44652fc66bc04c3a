"""The first screen: the sessions under the current folder, and those opened of late."""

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
from isa_tui.app import words
from isa_tui.app.dialogs.new_session import NewSession
from isa_tui.app.keys import Keys
from isa_tui.app.live import LiveTable, LiveText
from isa_tui.app.tasks import Caller, Poll
from isa_tui.app.words import cell

_BAR = 10


class SessionsScreen(Screen[None], Caller):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", priority=True, tooltip="Open this session"),
        Binding("n", "new", "New", tooltip="Make a new session"),
        Binding("p", "pause", "Pause/run", tooltip="Pause or resume this session's engine"),
    ]

    @dataclass
    class Chosen(Message):
        path: Path

    def compose(self) -> ComposeResult:
        with Horizontal(classes="bar"):
            yield Static("[b]isa[/]  Interactive Self-Annotation", classes="grow")
            yield Static("[$foreground-muted]? help")
        yield LiveTable("Session", "State", "Round", "Reviewed", "Frames", "In", id="sessions")
        yield LiveText("Looking for sessions.", id="next")
        yield Keys()

    def on_mount(self) -> None:
        self._table = self.query_one(LiveTable)
        self._table.border_title = "Sessions"
        self._poll = Poll(self, 1.5, _rows, self._show, self.complain)

    def on_screen_resume(self) -> None:
        self._poll.now()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self._table.chosen:
            self.post_message(self.Chosen(Path(self._table.chosen)))

    def action_new(self) -> None:
        def made(path: Path | None) -> None:
            if path:
                self.post_message(self.Chosen(path))

        self.app.push_screen(NewSession(), made)

    def action_pause(self) -> None:
        if chosen := self._table.chosen:
            self.call(lambda: _toggle(Session(chosen)), lambda _: self._poll.now())

    def _show(self, rows: dict[str, Sequence[Text]]) -> None:
        self._table.show(rows)
        advice = (
            "Open a session, or press n to make one."
            if rows
            else (f"No session under {words.short(Path.cwd())} yet. Press n to make one.")
        )
        self.query_one(LiveText).show(words.text(advice))


def _toggle(session: Session) -> None:
    if not session.engine.stop():
        session.engine.start()


def _rows() -> dict[str, Sequence[Text]]:
    rows: dict[str, Sequence[Text]] = {}
    for path in preferences.known_sessions():
        try:
            session = Session(path)
            status, activity = session.status(), session.engine.activity()
        except (IsaError, OSError):  # opening it tells why
            facts = [cell("✘ unreadable"), cell(""), cell(""), cell("")]
        else:
            full = _BAR * min(status.reviewed_frames, status.budget_frames) // status.budget_frames
            bar = "█" * full + "░" * (_BAR - full)
            facts = [
                cell(words.badge(words.state_of(status, activity)).plain),
                cell(status.round, right=True),
                cell(f"{bar} {status.reviewed_frames}/{status.budget_frames}"),
                cell(f"{status.frames:,}", right=True),
            ]
        rows[str(path)] = [cell(path.name), *facts, cell(words.short(path.parent))]
    return rows
