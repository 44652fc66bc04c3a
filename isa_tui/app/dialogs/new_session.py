"""`isa init`, as a form that is checked as it is typed."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import ClassVar, TypeVar

from rich.text import Text, TextType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Button, DirectoryTree, Input, Label, Select, Static

from exchange.editors import ANY, EDITORS
from isa_core import IsaError
from isa_core.api import planning
from isa_core.api.background import detach
from isa_core.settings import DEFAULT_MODEL, DEFAULT_TARGET
from isa_core.settings.values import check_budget, check_target
from isa_core.store.classes import check_names
from isa_tui.app import words
from isa_tui.app.tasks import Caller

_PAUSE_SECONDS = 0.25
_T = TypeVar("_T")


class _Picker(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "
    BINDINGS: ClassVar[list[BindingType]] = [Binding("backspace", "go_up", "Parent folder")]

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        from isa_core.media.discovery import VIDEO_SUFFIXES

        shown = (path for path in paths if not path.name.startswith("."))
        return [path for path in shown if path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir()]

    def process_label(self, label: TextType) -> Text:
        return words.cell(label)

    def action_go_up(self) -> None:
        self.path = Path(self.path).resolve().parent


class NewSession(ModalScreen[Path | None], Caller):
    """Gives the new session's path. `isa init` runs detached, so closing this does not end it."""

    AUTO_FOCUS = "#source"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self) -> None:
        super().__init__()
        self._suggested = ""
        self._typing: dict[str, Timer] = {}

    def compose(self) -> ComposeResult:
        def field(title: str, name: str, value: str = "", hint: str = "") -> Iterable[Horizontal]:
            entry = Input(value, hint, id=name, compact=True)
            yield Horizontal(Label(title), entry, classes="field")

        def verdict(name: str) -> Static:
            return Static(id=f"about-{name}", classes="verdict")

        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = "New session"
            dialog.border_subtitle = "tab next · backspace folder up · esc cancel"
            yield from field(
                "Footage", "source", hint="a video or a folder: type it, or pick it below"
            )
            yield _Picker(Path.cwd(), id="picker")
            yield verdict("source")
            yield from field("Classes", "classes", hint="car, person")
            yield verdict("classes")
            editors = [
                ("Any: labelme, X-AnyLabeling, CVAT, makesense, FiftyOne", ANY),
                *((e.title, n) for n, e in EDITORS.items()),
            ]
            choice = Select(editors, allow_blank=False, compact=True)
            yield Horizontal(Label("Editor"), choice, classes="field")
            for title, name, *start in (
                ("Target", "target", str(DEFAULT_TARGET), "none: use the whole budget"),
                ("Budget", "budget", "", "no limit, or such as 15% or 200"),
                ("Device", "device", "auto"),
                ("Session", "place", ""),
            ):
                yield from field(title, name, *start)
                yield verdict(name)
            yield from field("Detector", "model", DEFAULT_MODEL)
            yield Static(id="outcome")
            yield Horizontal(Button("Make and start", "primary", compact=True), classes="buttons")

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self._field("source").value = words.short(event.path)
        self._field("classes").focus()

    def on_directory_tree_directory_selected(self, event: DirectoryTree.DirectorySelected) -> None:
        self._field("source").value = words.short(event.path)

    def on_input_changed(self, event: Input.Changed) -> None:
        name = "classes" if event.input.id == "model" else str(event.input.id)
        place = self._field("place")
        if name == "source" and event.value and place.value == self._suggested:
            place.value = self._suggested = str(planning.suggest_place(self._path("source")))
        if name in self._typing:
            self._typing[name].stop()
        self._typing[name] = self.set_timer(_PAUSE_SECONDS, partial(self._check, name))

    def on_input_submitted(self) -> None:
        self.focus_next()

    def on_button_pressed(self) -> None:
        for name in ("source", "classes", "device", "place", "model"):
            if not self._value(name):
                self._field(name).focus()
                self._show("#outcome", words.text("Fill this in first.", "$text-error"))
                return
        options = {name: self._value(name) for name in ("classes", "device", "model")}
        options |= {
            "target": self._value("target") or "0",
            "budget": self._value("budget") or "100%",
        }
        options["editor"] = str(self.query_one(Select).value)
        place, source = self._path("place").resolve(), self._path("source").absolute()
        flags = [f"--{name}={value}" for name, value in options.items()]
        with tempfile.NamedTemporaryFile(prefix="isa-init-", suffix=".log", delete=False) as file:
            log = Path(file.name)
        process = detach(["isa_tui", "init", "--start", *flags, str(place), str(source)], log)
        self.query_one(Button).disabled = True
        self._following = self.set_interval(0.2, partial(self._follow, process, log, place))

    def _follow(self, process: Popen[bytes], log: Path, place: Path) -> None:
        status, said = process.poll(), log.read_text(errors="replace").strip()
        if status is None:
            self._show("#outcome", words.text(said.rpartition("\n")[2] or "Starting."))
            return
        self._following.stop()
        log.unlink()
        if status == 0:
            self.dismiss(place)
        else:
            self.query_one(Button).disabled = False
            cause = said.rpartition("Error: ")[2][-600:] or f"isa init ended with status {status}."
            self._show("#outcome", words.text(cause, "$text-error"))

    def _check(self, name: str) -> None:
        value, model = self._value(name), self._value("model")
        checks: dict[str, Callable[[], Content | None]] = {
            "source": lambda: _good(planning.describe_footage(words.path_of(value))),
            "classes": partial(_about_classes, value, model),
            "target": partial(_about_target, value),
            "budget": partial(_about_budget, value),
            "device": partial(planning.check_device, value),
            "place": partial(planning.check_place, words.path_of(value)),
        }

        def show(verdict: Content | None) -> None:
            if self._value(name) == value:
                self._show(f"#about-{name}", verdict or Content())

        if value:
            self.call(
                checks[name], show, lambda cause: show(words.text(f"✘ {cause}", "$text-error"))
            )
        else:
            show(Content())

    def _field(self, name: str) -> Input:
        return self.query_one(f"#{name}", Input)

    def _value(self, name: str) -> str:
        return self._field(name).value.strip()

    def _path(self, name: str) -> Path:
        return words.path_of(self._value(name))

    def _show(self, where: str, content: Content) -> None:
        self.query_one(where, Static).update(content)


def _good(message: str) -> Content:
    return words.text(f"✔ {message}", "$text-success")


def _checked(check: Callable[[str], _T], value: str) -> _T:
    try:
        return check(value)
    except ValueError as error:
        raise IsaError(str(error)) from error


def _about_target(value: str) -> Content:
    target = _checked(check_target, value)
    ends = f"the lower bound on F1 reaches {target}" if target else "the budget is used"
    return words.text(f"It ends when {ends}.", "$foreground-muted")


def _about_budget(value: str) -> Content:
    budget = _checked(check_budget, value)
    frames = f"{budget} of the frames" if budget.endswith("%") else f"{budget} frames"
    return words.text(f"People are asked for at most {frames}.", "$foreground-muted")


def _about_classes(value: str, model: str) -> Content:
    names = check_names(value)
    known = planning.known_classes(names, model)
    if known is None:
        return words.text("The detector's own classes could not be looked up.", "$text-warning")
    marked = (
        _good(f"{name} (known)")
        if found
        else words.text(f"+ {name} (to be learnt)", "$text-accent")
        for name, found in zip(names, known, strict=True)
    )
    return Content("  ").join(marked)
