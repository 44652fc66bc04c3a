"""A few text fields, and a call that is made with them."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from isa_tui.app.formatting import text
from isa_tui.app.workers import WorkerHost


class Form(ModalScreen[object], WorkerHost):
    """Returns what the call did, or None. After an error it stays open, with the message."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(
        self, title: str, message: str, fields: Mapping[str, str], call: Callable[..., object]
    ) -> None:
        """`fields` has a hint for each label. `call` gets their texts, in that order."""
        super().__init__()
        self._title, self._message, self._fields, self._call = title, message, fields, call
        self._is_busy = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = self._title
            dialog.border_subtitle = "tab next · enter confirm · esc cancel"
            yield Static(text(self._message), classes="message")
            for label, hint in self._fields.items():
                yield Horizontal(
                    Label(label), Input(placeholder=hint, compact=True), classes="field"
                )
            yield Static(id="outcome")

    def on_input_submitted(self) -> None:
        values, outcome = (
            [f.value.strip() for f in self.query(Input)],
            self.query_one("#outcome", Static),
        )

        def failed(message: str) -> None:
            self._is_busy = False
            outcome.update(text(message, "$text-error"))

        if not self._is_busy:
            self._is_busy = True
            outcome.update("Working.")
            self.run_in_thread(lambda: self._call(*values), self.dismiss, failed)
