"""The screen around a session's pages: the title bar, the next step, and the engine's keys."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.events import Click
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Static

from isa_core import Activity, Session
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.dialogs.export import ExportDialog
from isa_tui.app.dialogs.form import Form
from isa_tui.app.formatting import badge, next_step, short_path, state_of, text
from isa_tui.app.session.changes import CHANGES, Change
from isa_tui.app.session.dashboard import Dashboard
from isa_tui.app.session.footage import FootagePage
from isa_tui.app.session.round import RoundPage
from isa_tui.app.session.state import ApplyChange, SessionSnapshot, ShowFrame
from isa_tui.app.widgets import KeyBar, LiveText
from isa_tui.app.workers import Poll, WorkerHost

_PAGES = ("dashboard", "round", "footage")


class SessionScreen(Screen[None], WorkerHost):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "page('dashboard')", show=False, priority=True, tooltip="Show the dashboard"),
        Binding("2", "page('round')", show=False, priority=True, tooltip="Show the round"),
        Binding("3", "page('footage')", show=False, priority=True, tooltip="Show the footage"),
        Binding("p", "pause", "Pause/run", tooltip="Pause or resume the engine"),
        Binding("c", "copy", "Copy", tooltip="Copy the path of the open round"),
        Binding("e", "export", "Export", tooltip="Export the labels"),
        Binding(
            "o", "change", "More", tooltip="Change classes, footage or zones, withdraw, finish"
        ),
        Binding(
            "l", "decisions", "Decisions", show=False, tooltip="List the decisions, to undo one"
        ),
        Binding("u", "undo", "Undo", show=False, tooltip="Undo the latest decision"),
        Binding("escape", "dismiss(None)", "Sessions", tooltip="Go back to the sessions"),
    ]

    def __init__(self, session: Session, engine: Sequence[str], banner: str | None) -> None:
        super().__init__()
        self._session, self._engine, self._banner = session, engine, banner
        self._snapshot: SessionSnapshot | None = None
        self._activity = Activity()
        self._switching: str | None = None
        self._error: str | None = None

    def compose(self) -> ComposeResult:
        with Horizontal(classes="bar"):
            for number, page in enumerate(_PAGES, 1):
                yield Static(f"{number} {page.title()}", id=f"tab-{page}", classes="tab")
            yield LiveText(id="title", classes="grow")
            yield Static("[$foreground-muted] ? help")
        with ContentSwitcher(classes="pages"):
            yield Dashboard(id="dashboard")
            yield RoundPage(self._session, id="round")
            yield FootagePage(self._session, id="footage")
        yield LiveText("Reading the session.", id="next")
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_page("dashboard")
        activity = self._session.engine.activity
        self._poll = Poll(self, 0.7, self._read, self._show, self._fail)
        self._engine_poll = Poll(self, 0.3, activity, self._show_engine, self._fail)

    def on_click(self, event: Click) -> None:
        if event.widget and event.widget.has_class("tab"):
            self.action_page(str(event.widget.id).removeprefix("tab-"))

    def on_show_frame(self, message: ShowFrame) -> None:
        self.action_page("footage")
        self.query_one(FootagePage).stop_at(message.clip, message.position)

    def on_apply_change(self, message: ApplyChange) -> None:
        self.run_in_thread(message.call, self._changed)

    def action_page(self, page: str) -> None:
        self.query_one(ContentSwitcher).current = page
        for tab in self.query(".tab"):
            tab.set_class(tab.id == f"tab-{page}", "-current")
        shown = self.query_one(f"#{page}")
        self.set_focus(next((w for w in shown.query("*") if w.can_focus and w.display), None))

    def action_pause(self) -> None:
        if self._activity.state == "failed":
            self._offer_to_resume()
        else:
            self._switch(on=self._activity.state != "running")

    def action_copy(self) -> None:
        request = self._snapshot and self._snapshot.status.request
        path = request.parent if request else self._session.path.resolve()
        self.app.copy_to_clipboard(str(path))
        self.notify_info(f"Sent to the terminal's clipboard: {path}")

    def action_export(self) -> None:
        self.app.push_screen(ExportDialog(self._session.path))

    def action_undo(self) -> None:
        self.post_message(ApplyChange(self._session.decide.undo))

    def action_change(self) -> None:
        def selected(index: int | None) -> None:
            if index == len(CHANGES):
                self._offer_to_finish()
            elif index is not None:
                self.run_in_thread(
                    partial(CHANGES[index].explain, self._session), partial(ask, CHANGES[index])
                )

        def ask(change: Change, message: str) -> None:
            form = Form(
                change.title, message, change.fields, partial(change.run, self._session.path)
            )
            self.app.push_screen(form, self._changed)

        options = [*(change.title for change in CHANGES), "Finish now"]
        self.app.push_screen(Choice("Change the session", "Each can be undone.", options), selected)

    def action_decisions(self) -> None:
        def offer(standing: dict[int, str]) -> None:
            def selected(index: int | None) -> None:
                if index:
                    self.post_message(
                        ApplyChange(partial(self._session.decide.undo, list(standing)[-index]))
                    )

            options = [
                "Close",
                *(f"Undo {n}: {summary}" for n, summary in reversed(standing.items())),
            ]
            message = "In effect, the newest first:" if standing else "There is none."
            self.app.push_screen(Choice("Decisions", message, options), selected)

        self.run_in_thread(self._session.decide.standing, offer)

    def _offer_to_finish(self) -> None:
        def selected(option: int | None) -> None:
            if option == 0:
                self.run_in_thread(finish, self._changed)

        def finish() -> str:
            message = self._session.decide.finish()
            if self._session.status().state != "done":  # also if it was paused
                self._session.engine.start(self._engine)
            return message

        message = "No more frames are asked for, and every label is brought up to date."
        self.app.push_screen(Choice("Finish now", message, ["Finish", "Not now"]), selected)

    def _changed(self, result: object) -> None:
        if result and isinstance(result, str):
            self.notify_info(result)
        self._poll.now()
        if result is not None:
            self.run_in_thread(self._wake_engine)

    def _wake_engine(self) -> None:
        """An engine that finished is started again for new work. A paused one is not."""
        session = self._session
        if session.engine.activity().state == "idle" and session.status().state != "done":
            session.engine.start(self._engine)

    def _switch(self, on: bool) -> None:
        if self._switching:
            return

        def ended(_: object) -> None:
            self._switching = None
            self._engine_poll.now()

        def failed(message: str) -> None:
            ended(None)
            self.notify_error(message)

        engine = self._session.engine
        self._switching = "Starting the engine." if on else "Pausing the engine."
        self._show_state()
        self.run_in_thread(
            lambda: engine.start(self._engine) if on else engine.stop(), ended, failed
        )

    def _offer_to_resume(self) -> None:
        def selected(option: int | None) -> None:
            if option == 0:
                self._switch(on=True)

        log = short_path(self._session.path.resolve() / "engine.log")
        message = f"{self._activity.error}\n\nA background engine's messages are in {log}"
        self.app.push_screen(Choice("The engine failed", message, ["Resume", "Not now"]), selected)

    def _read(self) -> SessionSnapshot:
        return SessionSnapshot.read(self._session, self._snapshot)

    def _show(self, snapshot: SessionSnapshot) -> None:
        self._snapshot, self._error = snapshot, None
        self.query_one(Dashboard).show(snapshot)
        self.query_one(RoundPage).show(snapshot)
        self.query_one(FootagePage).show(snapshot.footage)
        self._show_state()

    def _show_engine(self, activity: Activity) -> None:
        before, self._activity = self._activity, activity
        if (before.state, before.stage) != (activity.state, activity.stage):
            self._poll.now()
        self._show_state()
        if activity.state == "failed" != before.state and self.is_active:
            self._offer_to_resume()

    def _fail(self, message: str) -> None:
        self._error = message
        self._show_state()

    def _show_state(self) -> None:
        advice = self._error or self._switching
        if self._snapshot:
            status, activity = self._snapshot.status, self._activity
            state, name = state_of(status, activity), self._session.path.resolve().name
            self.query_one(Dashboard).show_engine(activity, state)
            title = Content.assemble("  ", badge(state), "  ", text(name, "bold"))
            self.query_one("#title", LiveText).show(title)
            unsettled = len(self._snapshot.unsettled)
            banner = self._banner if activity.state == "running" else None
            advice = advice or banner or next_step(status, activity, unsettled)
        if advice:
            line = Content.assemble(("Next: ", "bold $text-accent"), text(advice))
            self.query_one("#next", LiveText).show(line)
