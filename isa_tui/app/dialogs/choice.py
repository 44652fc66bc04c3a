"""A message, and a choice of what to do about it."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from isa_tui.app.formatting import text


class Choice(ModalScreen[int | None]):
    """Returns the index of the selected option, or None."""

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, title: str, message: str, options: Sequence[str]) -> None:
        super().__init__()
        self._title, self._message, self._options = title, message, options

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = text(self._title)
            dialog.border_subtitle = "enter choose · esc cancel"
            with VerticalScroll(classes="message"):
                yield Static(text(self._message))
            yield OptionList(*map(text, self._options), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)
