"""The app: its screens, its theme, and the keys and commands that work everywhere."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from isa_core import IsaError, Session
from isa_core.api import explain
from isa_tui import preferences
from isa_tui.app.dialogs.help import HelpScreen
from isa_tui.app.session.screen import SessionScreen
from isa_tui.app.sessions import SessionsScreen
from isa_tui.terminal import plain

# Only colours of the 256-colour palette, because SSH does not pass on COLORTERM.
DARK = Theme(
    "isa-dark",
    primary="#0087d7",
    accent="#ffaf5f",
    warning="#ffaf5f",
    error="#d75f5f",
    success="#5faf5f",
    foreground="#e4e4e4",
    background="#121212",
    surface="#1c1c1c",
    panel="#303030",
    variables={"block-cursor-blurred-background": "#3a3a3a", "scrollbar": "#585858"},
)
LIGHT = Theme(
    "isa-light",
    primary="#005faf",
    accent="#d75f00",
    warning="#d78700",
    error="#af0000",
    success="#008700",
    foreground="#1c1c1c",
    background="#eeeeee",
    surface="#e4e4e4",
    panel="#d0d0d0",
    dark=False,
    variables={"block-cursor-blurred-background": "#c6c6c6", "scrollbar": "#949494"},
)


class SessionLaunch(NamedTuple):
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
        Binding("q", "quit", "Quit", tooltip="Quit. Engines keep running"),
        Binding("ctrl+p", "command_palette", "Commands", priority=True, tooltip="Find a command"),
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="Show every key"),
        Binding("t", "switch_theme", "Theme", show=False, tooltip="Switch between light and dark"),
    ]

    def __init__(self, launch: SessionLaunch | None = None) -> None:
        super().__init__()
        self._launch = launch
        self.animation_level = "none"  # every frame of an animation would cross the network

    def on_mount(self) -> None:
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        saved = preferences.load().theme
        self.theme = saved if saved and saved in self.available_themes else DARK.name
        self.theme_changed_signal.subscribe(self, lambda t: preferences.remember(theme=t.name))
        self.push_screen(SessionsScreen())
        if self._launch:
            self._open(self._launch)

    def on_sessions_screen_selected(self, message: SessionsScreen.Selected) -> None:
        first = self._launch
        same = first and first.path.resolve() == message.path
        self._open(first if first and same else SessionLaunch(message.path))

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen())

    def action_switch_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every key that is enabled now, by its description."""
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
        yield SystemCommand(
            "Choose a theme", "From all of Textual's themes", self.action_change_theme
        )

    def _open(self, launch: SessionLaunch) -> None:
        try:
            session = Session(launch.path)
        except (IsaError, OSError) as error:
            self.notify(plain(explain(error)), severity="error", markup=False)
            return
        preferences.remember(session=launch.path)
        self.push_screen(SessionScreen(session, launch.engine, launch.banner))
