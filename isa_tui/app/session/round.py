"""The second page: the frames of the latest round as people work on them, and its problems."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from isa_core import Session
from isa_core.api import RoundFrame, counted
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.formatting import cell, text
from isa_tui.app.session.remedies import describe, remedies
from isa_tui.app.session.state import ApplyChange, SessionSnapshot, ShowFrame
from isa_tui.app.widgets import LiveTable
from isa_tui.app.workers import WorkerHost

_STATES = {
    "waiting": ("○ waiting", "foreground-muted"),
    "draft": ("◐ draft", "text-warning"),
    "reviewed": ("● reviewed", "text-success"),
    "withdrawn": ("✘ withdrawn", "text-error"),
}


class RoundPage(Vertical, WorkerHost):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("h", "submit(False)", "Submit", tooltip="Submit the round as it is"),
        Binding("m", "submit(True)", "Move on", tooltip="Move on without the untouched frames"),
        Binding("s", "settle", "Settle", tooltip="Settle a refused file or a conflict"),
        Binding("z", "pack", "Zip", show=False, tooltip="Zip the round, to send it to someone"),
    ]

    def __init__(self, session: Session, id: str) -> None:
        super().__init__(id=id)
        self._session = session
        self._snapshot: SessionSnapshot | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="summary")
        yield LiveTable(
            *("Frame", "State", "By", "Boxes", "Added", "Moved", "Class", "Deleted", "Why"),
            id="frames",
        )
        yield OptionList(id="problems", classes="panel")

    def on_mount(self) -> None:
        self.query_one(OptionList).display = False
        self.app.theme_changed_signal.subscribe(self, lambda _: self._fill())

    def show(self, snapshot: SessionSnapshot) -> None:
        before, self._snapshot = self._snapshot, snapshot
        if not before or (before.frames, before.status) != (snapshot.frames, snapshot.status):
            self._fill()
            self.refresh_bindings()
        if not before or before.problems != snapshot.problems:
            listing = self.query_one(OptionList)
            if listing.has_focus and not snapshot.problems:
                self.query_one(LiveTable).focus()
            listing.set_options([text(describe(t, self._session)) for t in snapshot.problems])
            listing.border_title = "Problems" if snapshot.unsettled else "Notices"
            listing.display, listing.highlighted = bool(snapshot.problems), 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        snapshot = self._snapshot
        if action == "settle":
            return bool(snapshot and snapshot.unsettled)
        return action not in ("submit", "pack") or bool(snapshot and snapshot.status.request)

    def on_data_table_row_selected(self, event: LiveTable.RowSelected) -> None:
        if self._snapshot:
            frame = self._snapshot.frames[event.cursor_row]
            position = self._snapshot.footage.clips[frame.clip].clip.position(frame.frame_index)
            self.post_message(ShowFrame(frame.clip, position or 0))

    def on_option_list_option_selected(self) -> None:
        self.action_settle()

    def action_settle(self) -> None:
        """The highlighted problem, or if that is a notice, the first that needs a decision."""
        if self._snapshot and (unsettled := self._snapshot.unsettled):
            highlighted = self._snapshot.problems[self.query_one(OptionList).highlighted or 0]
            problem = highlighted if highlighted in unsettled else unsettled[0]
            options = remedies(problem, self._session)
            self._offer("Settle", describe(problem, self._session), options)

    def action_submit(self, partly: bool) -> None:
        assert self._snapshot
        number = self._snapshot.status.round
        counts = Counter(frame.state for frame in self._snapshot.frames)
        drafts = counted(counts["draft"], "draft")
        untouched = counted(counts["waiting"], "untouched frame")
        rest = f"drops {untouched} from review" if partly else f"accepts {untouched} as proposed"
        message = f"This ingests {drafts}, and {rest}."
        title = f"Move on from round {number}" if partly else f"Submit round {number}"

        def offer(warnings: list[str]) -> None:
            submit = partial(self._session.submit, partial=partly, round=number, yes=bool(warnings))
            self._offer(title, "\n\n".join([message, *warnings]), {title: submit})

        self.run_in_thread(list if partly else self._session.view.unconfirmed, offer)

    def action_pack(self) -> None:
        self.post_message(ApplyChange(lambda: f"Wrote {self._session.pack().resolve()}."))

    def _offer(self, title: str, message: str, options: dict[str, Callable[[], object]]) -> None:
        def selected(index: int | None) -> None:
            if index is not None and index < len(options):
                self.post_message(ApplyChange(list(options.values())[index]))

        self.app.push_screen(Choice(title, message, [*options, "Not now"]), selected)

    def _fill(self) -> None:
        if not self._snapshot:
            return
        status, frames, table = (
            self._snapshot.status,
            self._snapshot.frames,
            self.query_one(LiveTable),
        )
        table.border_title = f"Round {status.round}" if frames else "No round yet"
        table.border_subtitle = "" if status.request or not frames else "this round is over"
        table.show({frame.token: self._cells(frame) for frame in frames})
        counts = Counter[str](frame.state for frame in frames)
        shown = {s: look for s, look in _STATES.items() if counts[s] or s != "withdrawn"}
        parts = [text(f"{mark} {counts[s]}", f"${style}") for s, (mark, style) in shown.items()]
        people = Counter(frame.annotator for frame in frames if frame.annotator)
        done = Counter(frame.annotator for frame in frames if frame.state == "reviewed")
        parts += [text(f"{name} {done[name]}/{count}") for name, count in people.items()]
        self.query_one("#summary", Static).update(Content("   ").join(parts))

    def _cells(self, frame: RoundFrame) -> Sequence[Text]:
        mark, style = _STATES[frame.state]
        colour = "" if frame.state == "waiting" else self.app.theme_variables[style][:7]
        numbers = (
            cell(value or "·", right=True) for value in (frame.proposed, *astuple(frame.edits))
        )
        named = cell(frame.token), Text(mark, colour), cell(frame.annotator or "")
        return [*named, *numbers, cell(frame.reason)]
