"""The app: its screens, its theme, and the keys and commands that work everywhere."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from exchange.errors import explain
from isa_core import IsaError, Session
from isa_tui import preferences
from isa_tui.app.dialogs.help import HelpScreen
from isa_tui.app.session.screen import SessionScreen
from isa_tui.app.sessions import SessionsScreen
from isa_tui.app.themes import DARK, LIGHT
from isa_tui.terminal import plain


class Opening(NamedTuple):
    """The session to show first."""

    path: Path
    engine: Sequence[str] = ()
    """A module to run as its engine in place of `watch`."""
    banner: str | None = None
    """Shown in place of the next step, while that engine runs."""


class IsaApp(App[None]):
    TITLE = "isa"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", "Quit", tooltip="Quit. Engines go on"),
        Binding(
            "ctrl+p",
            "command_palette",
            "Commands",
            priority=True,
            tooltip="Find a command by its name",
        ),
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="Show every key"),
        Binding("t", "switch_theme", "Theme", show=False, tooltip="Switch between light and dark"),
    ]

    def __init__(self, opening: Opening | None = None) -> None:
        super().__init__()
        self._opening = opening
        self.animation_level = "none"  # every frame of an animation would cross the network

    def on_mount(self) -> None:
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        saved = preferences.load().theme
        self.theme = saved if saved and saved in self.available_themes else DARK.name
        self.theme_changed_signal.subscribe(self, lambda t: preferences.remember(theme=t.name))
        self.push_screen(SessionsScreen())
        if self._opening:
            self._open(self._opening)

    def on_sessions_screen_chosen(self, message: SessionsScreen.Chosen) -> None:
        first = self._opening
        same = first and first.path.resolve() == message.path
        self._open(first if first and same else Opening(message.path))

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen())

    def action_switch_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every key that works just now, by its name."""
        offered = set()
        for node, binding, enabled, _ in screen.active_bindings.values():
            ours = type(node).__module__.startswith(__package__ or "")
            if ours and enabled and binding.tooltip and binding.tooltip not in offered:
                offered.add(binding.tooltip)
                yield SystemCommand(
                    binding.tooltip,
                    f"Key: {self.get_key_display(binding)}",
                    lambda b=binding, n=node: self.call_later(self.run_action, b.action, n),
                )
        yield SystemCommand("Choose a theme", "From all of Textual's", self.action_change_theme)

    def _open(self, opening: Opening) -> None:
        try:
            session = Session(opening.path)
        except (IsaError, OSError) as error:
            self.notify(plain(explain(error)), severity="error", markup=False)
            return
        preferences.remember(session=opening.path)
        self.push_screen(SessionScreen(session, opening.engine, opening.banner))
