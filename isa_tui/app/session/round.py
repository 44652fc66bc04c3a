"""The second page: the frames of the latest round as people work on them, and what is wrong."""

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
from isa_core.api.views import RoundFrame
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.live import LiveTable
from isa_tui.app.session.glance import Glance
from isa_tui.app.session.remedies import describe, remedies
from isa_tui.app.session.requests import Change, ShowFrame
from isa_tui.app.tasks import Caller
from isa_tui.app.words import cell, text

_STATES = {
    "waiting": ("○ waiting", "foreground-muted"),
    "draft": ("◐ draft", "text-warning"),
    "reviewed": ("● reviewed", "text-success"),
}


class RoundPage(Vertical, Caller):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("h", "hand_in(False)", "Submit", tooltip="Submit the round as it stands"),
        Binding("m", "hand_in(True)", "Move on", tooltip="Move on without the untouched frames"),
        Binding("s", "settle", "Settle", tooltip="Settle a refused file or a conflict"),
        Binding("z", "pack", "Zip", show=False, tooltip="Zip the round, to send it to someone"),
    ]

    def __init__(self, session: Session, id: str) -> None:
        super().__init__(id=id)
        self._session = session
        self._glance: Glance | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="summary")
        yield LiveTable(
            *("Frame", "State", "By", "Boxes", "Added", "Moved", "Class", "Deleted", "Why"),
            id="frames",
        )
        yield OptionList(id="troubles", classes="panel")

    def on_mount(self) -> None:
        troubles = self.query_one(OptionList)
        troubles.border_title, troubles.display = "Needs you", False
        self.app.theme_changed_signal.subscribe(self, lambda _: self._fill())

    def show(self, glance: Glance) -> None:
        before, self._glance = self._glance, glance
        if not before or (before.frames, before.status) != (glance.frames, glance.status):
            self._fill()
            self.refresh_bindings()
        if not before or before.troubles != glance.troubles:
            listing = self.query_one(OptionList)
            if listing.has_focus and not glance.troubles:
                self.query_one(LiveTable).focus()
            listing.set_options([text(describe(t, self._session)) for t in glance.troubles])
            listing.display, listing.highlighted = bool(glance.troubles), 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "settle":
            return bool(self._glance and self._glance.troubles)
        return action not in ("hand_in", "pack") or bool(
            self._glance and self._glance.status.request
        )

    def on_data_table_row_selected(self, event: LiveTable.RowSelected) -> None:
        if self._glance:
            frame = self._glance.frames[event.cursor_row]
            self.post_message(ShowFrame(frame.clip, frame.frame_index))

    def on_option_list_option_selected(self) -> None:
        self.action_settle()

    def action_settle(self) -> None:
        if self._glance and self._glance.troubles:
            trouble = self._glance.troubles[self.query_one(OptionList).highlighted or 0]
            self._offer(
                "Settle", describe(trouble, self._session), remedies(trouble, self._session)
            )

    def action_hand_in(self, partly: bool) -> None:
        assert self._glance
        number, counts = self._glance.status.round, Counter(f.state for f in self._glance.frames)
        fate = "stay unreviewed, and are not asked for again" if partly else "count as correct"
        message = (
            f"The edits on {counts['draft']} draft(s) go in. "
            f"The {counts['waiting']} untouched frame(s) {fate}."
        )
        title = f"Move on from round {number}" if partly else f"Submit round {number}"

        def offer(doubts: list[str]) -> None:
            submit = partial(self._session.submit, partial=partly, round=number, yes=bool(doubts))
            self._offer(title, "\n\n".join([message, *doubts]), {title: submit})

        self.call(list if partly else self._session.view.unconfirmed, offer)

    def action_pack(self) -> None:
        self.post_message(Change(lambda: f"Wrote {self._session.pack().resolve()}."))

    def _offer(self, title: str, message: str, options: dict[str, Callable[[], object]]) -> None:
        def chosen(place: int | None) -> None:
            if place is not None and place < len(options):
                self.post_message(Change(list(options.values())[place]))

        self.app.push_screen(Choice(title, message, [*options, "Not now"]), chosen)

    def _fill(self) -> None:
        if not self._glance:
            return
        status, frames, table = self._glance.status, self._glance.frames, self.query_one(LiveTable)
        table.border_title = f"Round {status.round}" if frames else "No round yet"
        table.border_subtitle = "" if status.request or not frames else "this round is over"
        table.show({frame.token: self._cells(frame) for frame in frames})
        counts = Counter[str](frame.state for frame in frames)
        parts = [text(f"{mark} {counts[s]}", f"${style}") for s, (mark, style) in _STATES.items()]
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
