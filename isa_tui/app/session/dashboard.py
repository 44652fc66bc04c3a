"""The first page: the engine at work, the rounds so far, and the event log, newest first."""

from dataclasses import astuple

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from isa_core import Activity, Status
from isa_core.api import Event, counted, edits_per_frame
from isa_tui.app.formatting import cell, duration, text
from isa_tui.app.session.plots import Bars, Curve, bar
from isa_tui.app.session.state import SessionSnapshot
from isa_tui.app.widgets import LiveTable, LiveText

_STATE_DESCRIPTIONS = {
    "new": "Not started yet.",
    "working": "Getting ready for the next stage.",
    "waiting": "Watching the exchange folder for corrections.",
    "paused": "Not running. Submitted files wait until it is resumed.",
    "done": "Every frame has its labels.",
}
_CLASSES_SHOWN = 6
_TITLES = (
    "Engine",
    "Quality",
    "Rounds",
    "Edits per frame, by round",
    "Boxes",
    "Training loss",
    "Events",
)


class Dashboard(Vertical):
    def compose(self) -> ComposeResult:
        self._edits, self._boxes = Bars(".1f", "No frame reviewed yet."), Bars(",", "")
        self._events: list[Event] = []
        yield LiveText(id="engine", classes="panel")
        yield LiveText(id="quality", classes="panel")
        with Horizontal(classes="row"):
            yield LiveTable(
                "#", "Done", "Added", "Moved", "Class", "Deleted", id="rounds", cursor=False
            )
            yield VerticalScroll(self._edits, id="edits", classes="panel")
        with Horizontal(classes="row"):
            yield VerticalScroll(self._boxes, id="classes", classes="panel")
            yield Curve("No training yet.", id="loss", classes="panel")
        yield VerticalScroll(Static(), id="events", classes="panel")

    def on_mount(self) -> None:
        for panel, title in zip(self.query(".panel"), _TITLES, strict=True):
            panel.border_title = title

    def show(self, snapshot: SessionSnapshot) -> None:
        status, table = snapshot.status, self.query_one(LiveTable)
        quality = self.query_one("#quality", LiveText)
        quality.show(_quality(status))
        suspects = f" · {counted(len(status.suspects), 'suspect frame')}: press 3, then j"
        if quality.border_title != (title := "Quality" + suspects * bool(status.suspects)):
            quality.border_title = title
        if quality.border_subtitle != status.finish:
            quality.border_subtitle = status.finish
        rows = {
            str(r.number): [
                cell(value, right=True)
                for value in (r.number, f"{r.reviewed_frames}/{r.frames}", *astuple(r.edits))
            ]
            for r in reversed(status.rounds)
        }
        table.show(dict(rows))
        reviewed = f"{status.reviewed_frames} of {counted(status.budget_frames, 'frame')} reviewed"
        if status.frames_left and status.budget_frames == status.frames:
            reviewed = f"{status.reviewed_frames} reviewed, about {status.frames_left} left"
        if table.border_subtitle != reviewed:
            table.border_subtitle = reviewed
        self._edits.show([(str(n), edits) for n, edits in reversed(edits_per_frame(status))])
        self._boxes.show(list(snapshot.footage.boxes_per_class().items()))
        if snapshot.events != self._events:
            self._events = snapshot.events
            lines = (
                Content.assemble((f"{at:%m-%d %H:%M:%S}  ", "$foreground-muted"), text(message))
                for at, message in reversed(snapshot.events)
            )
            self.query_one("#events > Static", Static).update(Content("\n").join(lines))

    def show_engine(self, activity: Activity, state: str) -> None:
        panel = self.query_one("#engine", LiveText)
        if activity.stage:
            first = _progress(activity, panel.content_size.width)
        elif state == "failed":
            first = text(str(activity.error).partition("\n")[0], "$text-error")
        else:
            first = text(_STATE_DESCRIPTIONS[state])
        device = f"Device: {activity.device or 'not in use yet'}"
        if activity.state == "running" and activity.memory_used and activity.memory_total:
            used, total = activity.memory_used / 2**30, activity.memory_total / 2**30
            device += f" · memory {used:.1f} of {total:.1f} GiB"
        panel.show(Content("\n").join([first, text(device, "$foreground-muted")]), layout=False)
        self.query_one(Curve).show(activity.losses)


def _quality(status: Status) -> Content:
    if found := status.estimate:
        rest = f"precision {found.precision.value:.3f} · recall {found.recall.value:.3f}"
        frames = counted(found.frames, "frame")
        overall = text(f"F1 {found.f1}", "bold") + text(f" · {rest} · {frames}")
        worst_first = sorted(found.classes.items(), key=lambda pair: pair[1].value)
        by_class = " · ".join(f"{name} {f1.value:.2f}" for name, f1 in worst_first[:_CLASSES_SHOWN])
        return overall + text(f"\n{by_class}") if len(worst_first) > 1 else overall
    if status.reviewed_frames == status.frames:
        return text("Every frame is reviewed.")
    return text("No estimate until more proposals have been corrected.", "$foreground-muted")


def _progress(activity: Activity, width: int) -> Content:
    stage = text(activity.stage, "bold").truncate(max(10, width // 3), ellipsis=True)
    figures = f"{activity.done}/{activity.total}" if activity.total else str(activity.done)
    if activity.per_second:
        figures += f" · {activity.per_second:.1f}/s"
    if activity.seconds_left is not None:
        figures += f" · {duration(activity.seconds_left)} left"
    viewport = max(5, width - stage.cell_length - max(36, len(figures) + 2))
    filled = bar(activity.done / activity.total if activity.total else 0, viewport)
    return Content.assemble(stage, " ", (filled, "$accent on $panel"), " ", figures)
