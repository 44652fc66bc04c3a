"""`isa export`, as a form."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label, Select, Static

from isa_core import IsaError, Progress, Session
from isa_core.api import Document, OutputExists, describe_written
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.formatting import parse_path, text
from isa_tui.app.workers import WorkerCallback, WorkerHost
from isa_tui.commands.options import parse_share

T = TypeVar("T")

_CHOICES: dict[str, list[tuple[str, object]]] = {
    "Format": [
        ("COCO", "coco"),
        ("YOLO", "yolo"),
        ("Pascal VOC", "voc"),
        ("MOT", "mot"),
        ("CVAT XML", "cvat"),
        ("MP4 with boxes drawn", "mp4"),
        ("Trained model", "model"),
    ],
    "Contents": [("Labels only", False), ("Labels and images", True)],
    "Frames": [("All frames", False), ("Reviewed frames only", True)],
}


class ExportDialog(ModalScreen[None], WorkerHost):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, session: Path) -> None:
        super().__init__()
        self._session, self._suggested = session, ""
        self.cancelled = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Export", "tab next · esc cancel"
            for title, choices in _CHOICES.items():
                select = Select(choices, allow_blank=False, compact=True)
                yield Horizontal(Label(title), select, classes="field")
            with Horizontal(classes="field"):
                yield Label("Validation")
                yield Input(placeholder="no split, or a share such as 20%", id="val", compact=True)
            with Horizontal(classes="field"):
                yield Label("To")
                yield Input(id="path", compact=True)
            for label, hint in (
                ("Every", "frame, or such as 10"),
                ("Source", "all, or one's name"),
            ):
                field = Input(placeholder=hint, id=label.lower(), compact=True)
                yield Horizontal(Label(label), field, classes="field")
            yield Static(id="outcome")
            with Horizontal(classes="buttons"):
                yield Button("Export", variant="primary", compact=True)

    def on_unmount(self) -> None:
        self.cancelled = True

    def on_select_changed(self) -> None:
        self._suggest_path()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.id == "val":
            self._suggest_path()
        else:
            self.show_status("")

    def on_input_submitted(self) -> None:
        self._export(force=False)

    def on_button_pressed(self) -> None:
        self._export(force=False)

    def _export(self, force: bool) -> None:
        path = parse_path(self.query_one("#path", Input).value)
        button, (format, images, reviewed, val) = self.query_one(Button), self._choices()
        every, source = (
            self.query_one(f"#{name}", Input).value.strip() for name in ("every", "source")
        )
        try:
            share = parse_share(val) if val else 0.0
            if every and not every.isdecimal():
                raise ValueError(f"{every!r} is not a number of frames")
        except ValueError as error:
            self.show_status(str(error), "$text-error")
            return
        if button.disabled:
            return
        button.disabled = True
        progress = _ExportProgress(self)

        def export() -> Document | OutputExists:
            session = Session(self._session, progress)
            try:
                return session.export(
                    path,
                    format,
                    images=images,
                    reviewed_only=reviewed,
                    val=share,
                    every=int(every[:9] or 1),
                    source=source or (),
                    force=force,
                )
            except OutputExists as refusal:
                return refusal

        def ended(result: Document | OutputExists) -> None:
            if isinstance(result, OutputExists):
                failed("")
                self._confirm_overwrite(result.cause)
                return
            model = f"Wrote the model to {path}."
            done = model if format == "model" else describe_written(result, path)
            self.notify_info("\n".join([done, *progress.messages]))
            self.dismiss(None)

        def failed(message: str) -> None:
            button.disabled = False
            self.show_status(message, "$text-error")

        self.show_status("Writing.")
        self.run_in_thread(export, ended, failed)

    def _confirm_overwrite(self, cause: str) -> None:
        """The safe choice is first, so that Enter pressed twice overwrites nothing."""

        def selected(option: int | None) -> None:
            if option:
                self._export(force=True)

        options = ["Keep it, and name another path", "Overwrite it"]
        self.app.push_screen(Choice("Overwrite?", cause, options), selected)

    def _choices(self) -> tuple[str, bool, bool, str]:
        format, images, reviewed = (select.value for select in self.query(Select))
        val = self.query_one("#val", Input).value.strip()
        return str(format), bool(images), bool(reviewed), val

    def _suggest_path(self) -> None:
        """Follows the choices, until the user has typed a path of their own."""
        format, images, _, val = self._choices()
        field, alone = self.query_one("#path", Input), format == "coco" and not images and not val
        if field.value == self._suggested:
            name = self._session.resolve().name
            field.value = self._suggested = f"{name}.json" if alone else f"{name}-{format}"

    def show_status(self, message: str, style: str = "") -> None:
        self.query_one("#outcome", Static).update(text(message, style))


class _ExportProgress(Progress):
    """Shows the export's progress, and cancels it when the dialog is closed."""

    def __init__(self, dialog: ExportDialog) -> None:
        self._dialog = dialog
        self.messages: list[str] = []

    def say(self, message: str) -> None:
        self.messages.append(message)

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        for done, item in enumerate(items):
            if self._dialog.cancelled:
                raise IsaError("Cancelled.")
            if done % 10 == 0:
                show = partial(self._dialog.show_status, f"{stage}: {done}/{total}")
                self._dialog.post_message(WorkerCallback(show))
            yield item
