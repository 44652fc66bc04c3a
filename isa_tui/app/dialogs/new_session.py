"""`isa init`, as a form that is checked as it is typed."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Any, ClassVar

from rich.text import Text, TextType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Button, DirectoryTree, Input, Label, Select, Static

from isa_core import IsaError
from isa_core.api import (
    EDITORS,
    VIDEO_SUFFIXES,
    check_device,
    check_names,
    check_session_path,
    counted,
    describe_footage,
    detach,
    known_classes,
    suggest_session_path,
)
from isa_core.settings import AUTO, DEFAULT_MODEL, check_setting
from isa_tui.app.formatting import cell, parse_path, short_path, text
from isa_tui.app.workers import WorkerHost

_DEBOUNCE_SECONDS = 0.25
_EXCERPT = {"from": "from: 0 or 1:30", "to": "to: the end", "every": "every: 1"}


class _Picker(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "
    BINDINGS: ClassVar[list[BindingType]] = [Binding("backspace", "go_up", "Parent folder")]

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        shown = (path for path in paths if not path.name.startswith("."))
        return [path for path in shown if path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir()]

    def process_label(self, label: TextType) -> Text:
        return cell(label)

    def action_go_up(self) -> None:
        self.path = Path(self.path).resolve().parent


class NewSession(ModalScreen[Path | None], WorkerHost):
    """Returns the new session's path. `isa init` runs detached, so closing this does not end it."""

    AUTO_FOCUS = "#source"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self) -> None:
        super().__init__()
        self._suggested = ""
        self._debounce: dict[str, Timer] = {}

    def compose(self) -> ComposeResult:
        def field(title: str, name: str, value: str = "", hint: str = "") -> Iterable[Horizontal]:
            entry = Input(value, hint, id=name, compact=True)
            yield Horizontal(Label(title), entry, classes="field")

        def feedback(name: str) -> Static:
            return Static(id=f"feedback-{name}", classes="feedback")

        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = "New session"
            dialog.border_subtitle = "tab next · backspace folder up · esc cancel"
            yield from field("Footage", "source", hint="type a video or a folder, or pick it below")
            yield _Picker(Path.cwd(), id="picker")
            yield feedback("source")
            yield from field("Classes", "classes", hint="car, person")
            yield feedback("classes")
            editors = [
                ("Any: labelme, X-AnyLabeling, CVAT, makesense, FiftyOne", "any"),
                *((e.title, n) for n, e in EDITORS.items()),
            ]
            choice = Select(editors, allow_blank=False, compact=True)
            yield Horizontal(Label("Editor"), choice, classes="field")
            for title, name, *start in (
                ("Target", "target", AUTO, "none: use the whole budget"),
                ("Budget", "budget", "", "no limit, or such as 15% or 200"),
                ("Device", "device", "auto"),
                ("Session", "path", ""),
            ):
                yield from field(title, name, *start)
                yield feedback(name)
            yield from field("Detector", "model", DEFAULT_MODEL)
            with Horizontal(classes="field"):
                yield Label("Frames")
                for name, hint in _EXCERPT.items():
                    yield Input(placeholder=hint, id=name, compact=True)
            yield from field("Guide", "guide", hint="none, or a text file with labelling rules")
            yield Static(id="outcome")
            yield Horizontal(Button("Create and start", "primary", compact=True), classes="buttons")

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self._field("source").value = short_path(event.path)
        self._field("classes").focus()

    def on_directory_tree_directory_selected(self, event: DirectoryTree.DirectorySelected) -> None:
        self._field("source").value = short_path(event.path)

    def on_input_changed(self, event: Input.Changed) -> None:
        name = "classes" if event.input.id == "model" else str(event.input.id)
        path = self._field("path")
        if name == "source" and event.value and path.value == self._suggested:
            path.value = self._suggested = str(suggest_session_path(self._path("source")))
        if name in (*_EXCERPT, "guide"):
            return
        if name in self._debounce:
            self._debounce[name].stop()
        self._debounce[name] = self.set_timer(_DEBOUNCE_SECONDS, partial(self._check, name))

    def on_input_submitted(self) -> None:
        self.focus_next()

    def on_button_pressed(self) -> None:
        for name in ("source", "classes", "device", "path", "model"):
            if not self._value(name):
                self._field(name).focus()
                self._show("#outcome", text("Fill this in first.", "$text-error"))
                return
        options = {name: self._value(name) for name in ("classes", "device", "model")}
        options["target"] = self._value("target") or "0"
        options["budget"] = self._value("budget") or "100%"
        options["editor"] = str(self.query_one(Select).value)
        options |= {name: self._value(name) for name in _EXCERPT if self._value(name)}
        options |= {"guide": str(self._path("guide").absolute())} if self._value("guide") else {}
        path, source = self._path("path").resolve(), self._path("source").absolute()
        flags = [f"--{name}={value}" for name, value in options.items()]
        scratch = Path(tempfile.mkdtemp(prefix="isa-init-"))
        arguments = [str(scratch / "error"), "--start", *flags, str(path), str(source)]
        process = detach(["isa_tui.app.create", *arguments], scratch / "log")
        self.query_one(Button).disabled = True
        self._following = self.set_interval(0.2, partial(self._follow, process, scratch, path))

    def _follow(self, process: Popen[bytes], scratch: Path, path: Path) -> None:
        status, log, error = process.poll(), scratch / "log", scratch / "error"
        if status is None:
            lines = log.read_text(errors="replace").splitlines()
            self._show("#outcome", text(lines[-1] if lines else "Starting."))
            return
        self._following.stop()
        message = f"isa init ended with status {status}. See {log}."
        if error.exists():
            message = error.read_text("utf-8")
        if status == 0 or error.exists():
            shutil.rmtree(scratch)
        if status == 0:
            self.dismiss(path)
        else:
            self.query_one(Button).disabled = False
            self._show("#outcome", text(message, "$text-error"))

    def _check(self, name: str) -> None:
        value, model = self._value(name), self._value("model")
        checks: dict[str, Callable[[], Content | None]] = {
            "source": lambda: _valid(describe_footage(parse_path(value))),
            "classes": partial(_describe_classes, value, model),
            "target": partial(_describe_target, value),
            "budget": partial(_describe_budget, value),
            "device": partial(check_device, value),
            "path": partial(check_session_path, parse_path(value)),
        }

        def show(feedback: Content | None) -> None:
            if self._value(name) == value:
                self._show(f"#feedback-{name}", feedback or Content())

        if value:
            self.run_in_thread(
                checks[name], show, lambda cause: show(text(f"✘ {cause}", "$text-error"))
            )
        else:
            show(Content())

    def _field(self, name: str) -> Input:
        return self.query_one(f"#{name}", Input)

    def _value(self, name: str) -> str:
        return self._field(name).value.strip()

    def _path(self, name: str) -> Path:
        return parse_path(self._value(name))

    def _show(self, where: str, content: Content) -> None:
        self.query_one(where, Static).update(content)


def _valid(message: str) -> Content:
    return text(f"✔ {message}", "$text-success")


def _parse(setting: str, value: str) -> Any:
    try:
        return check_setting(setting, value)
    except ValueError as error:
        raise IsaError(str(error)) from error


def _describe_target(value: str) -> Content:
    target = _parse("target", value)
    ends = f"the lower bound on F1 reaches {target}" if target else "the budget is used"
    if target == AUTO:
        ends = "more frames would save no work"
    return text(f"It ends when {ends}.", "$foreground-muted")


def _describe_budget(value: str) -> Content:
    budget = _parse("budget", value)
    frames = f"{budget} of the frames" if budget.endswith("%") else counted(int(budget), "frame")
    return text(f"Rounds ask for at most {frames}.", "$foreground-muted")


def _describe_classes(value: str, model: str) -> Content:
    names = check_names(value)
    known = known_classes(names, model)
    if known is None:
        return text("The detector's own classes could not be looked up.", "$text-warning")
    marked = (
        _valid(f"{name} (known)") if found else text(f"+ {name} (to be learnt)", "$text-accent")
        for name, found in zip(names, known, strict=True)
    )
    return Content("  ").join(marked)
