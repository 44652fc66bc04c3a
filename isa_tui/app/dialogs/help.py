"""Every key, from the screens' own bindings."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from isa_tui.app.session.footage import FootagePage
from isa_tui.app.session.round import RoundPage
from isa_tui.app.session.screen import SessionScreen
from isa_tui.app.session.timeline import LEGEND
from isa_tui.app.sessions import SessionsScreen

_INTRODUCTION = (
    "The engine runs in a process of its own, and keeps running if you quit or disconnect. "
    "Correct each round's frames in your own editor, as the README.txt in its folder says."
)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark,f1", "dismiss(None)", "Close")
    ]

    def compose(self) -> ComposeResult:
        sections: dict[str, list[BindingType]] = {
            "Everywhere": self.app.BINDINGS,
            "Sessions": SessionsScreen.BINDINGS,
            "In a session": SessionScreen.BINDINGS,
            "Round": RoundPage.BINDINGS,
            "Footage": FootagePage.BINDINGS,
        }
        lines = [Content(_INTRODUCTION)]
        for title, bindings in sections.items():
            lines += [Content(), Content.styled(title, "bold $text-primary")]
            for binding in Binding.make_bindings(bindings):
                if binding.tooltip and binding.key != "f1":
                    key = f"{self.app.get_key_display(binding):>7}  "
                    lines.append(Content.assemble((key, "bold $text-accent"), binding.tooltip))
        with VerticalScroll(id="help", classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Help", "↓ more · esc close"
            yield Static(Content("\n").join([*lines, Content(), Content(f"Timeline: {LEGEND}")]))
