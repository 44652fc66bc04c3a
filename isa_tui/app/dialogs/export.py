"""`isa export`, as a form."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label, Select, Static

from exchange.document import Document
from isa_core import IsaError, Progress, Session
from isa_core.api.export.target import InTheWay
from isa_core.api.export.writing import describe_written
from isa_tui.app import words
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.tasks import Caller, Ended
from isa_tui.commands.options import parse_share

T = TypeVar("T")

_CHOICES: dict[str, list[tuple[str, object]]] = {
    "Format": [
        ("COCO", "coco"),
        ("YOLO", "yolo"),
        ("Pascal VOC", "voc"),
        ("MOT", "mot"),
        ("CVAT XML", "cvat"),
        ("MP4 with the boxes drawn", "mp4"),
        ("The trained model", "model"),
    ],
    "Contents": [("The labels alone", False), ("The labels and the images", True)],
    "Frames": [("All of them", False), ("Only those that were reviewed", True)],
}


class ExportDialog(ModalScreen[None], Caller):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, session: Path) -> None:
        super().__init__()
        self._session, self._suggested = session, ""
        self._given_up = False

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
            yield Static(id="outcome")
            with Horizontal(classes="buttons"):
                yield Button("Export", variant="primary", compact=True)

    def on_unmount(self) -> None:
        self._given_up = True

    def on_select_changed(self) -> None:
        self._suggest()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.id == "val":
            self._suggest()
        else:
            self._say("")

    def on_input_submitted(self) -> None:
        self._export(force=False)

    def on_button_pressed(self) -> None:
        self._export(force=False)

    def _export(self, force: bool) -> None:
        path, button = words.path_of(self.query_one("#path", Input).value), self.query_one(Button)
        format, images, reviewed, val = self._choices()
        try:
            share = parse_share(val) if val else 0.0
        except ValueError as error:
            self._say(str(error), "$text-error")
            return
        if button.disabled:
            return
        button.disabled = True
        notes = _Notes(
            lambda line: self.post_message(Ended(lambda: self._say(line))), lambda: self._given_up
        )

        def export() -> Document | InTheWay:
            session = Session(self._session, notes)
            try:
                return session.export(
                    path, format, images=images, reviewed_only=reviewed, val=share, force=force
                )
            except InTheWay as refusal:
                return refusal

        def ended(result: Document | InTheWay) -> None:
            if isinstance(result, InTheWay):
                failed("")
                self._ask(result.cause)
                return
            model = f"Wrote the model to {path}."
            done = model if format == "model" else describe_written(result, path)
            self.tell("\n".join([done, *notes.said]))
            self.dismiss(None)

        def failed(message: str) -> None:
            button.disabled = False
            self._say(message, "$text-error")

        self._say("Writing.")
        self.call(export, ended, failed)

    def _ask(self, cause: str) -> None:
        """The safe choice is first, so that Enter pressed twice replaces nothing."""

        def chosen(option: int | None) -> None:
            if option:
                self._export(force=True)

        options = ["Keep it, and name another path", "Replace what is in the way"]
        self.app.push_screen(Choice("Replace?", cause, options), chosen)

    def _choices(self) -> tuple[str, bool, bool, str]:
        format, images, reviewed = (select.value for select in self.query(Select))
        val = self.query_one("#val", Input).value.strip()
        return str(format), bool(images), bool(reviewed), val

    def _suggest(self) -> None:
        """Follows the choices, until the user has typed a path of their own."""
        format, images, _, val = self._choices()
        field, alone = self.query_one("#path", Input), format == "coco" and not images and not val
        if field.value == self._suggested:
            name = self._session.resolve().name
            field.value = self._suggested = f"{name}.json" if alone else f"{name}-{format}"

    def _say(self, message: str, style: str = "") -> None:
        self.query_one("#outcome", Static).update(words.text(message, style))


class _Notes(Progress):
    """Shows how far the export is, and gives it up when the dialog is closed."""

    def __init__(self, show: Callable[[str], object], closed: Callable[[], bool]) -> None:
        self._show, self._closed = show, closed
        self.said: list[str] = []

    def say(self, message: str) -> None:
        self.said.append(message)

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        for done, item in enumerate(items):
            if self._closed():
                raise IsaError("Cancelled.")
            if done % 10 == 0:
                self._show(f"{stage}: {done}/{total}")
            yield item
