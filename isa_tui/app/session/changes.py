"""The changes to a whole session that the app offers, each as a form."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from isa_core import IsaError, Progress, Session
from isa_core.api import describe_points
from isa_tui.app.formatting import parse_path


class Change(NamedTuple):
    title: str
    explain: Callable[[Session], str]
    fields: Mapping[str, str]
    """A hint for each label."""
    apply: Callable[..., object]
    """With the session and the text of each field."""

    def run(self, path: Path, *values: str) -> str:
        """Returns what the session said of it."""
        self.apply(Session(path, progress := _Messages()), *values)
        return "\n".join(progress.messages)


class _Messages(Progress):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def say(self, message: str) -> None:
        self.messages.append(message)


def _path(typed: str) -> Path:
    if not typed:
        raise IsaError("Type a path.")
    return parse_path(typed)


def _number(typed: str) -> int:
    if not typed.isdecimal():
        raise IsaError(f"{typed[:20]!r} is not a number. Type one such as 2.")
    return int(typed[:20])


def _withdraw(session: Session, frames: str, round_: str, annotator: str, file: str) -> None:
    session.withdraw(
        [name for name in map(str.strip, frames.split(",")) if name],
        round=_number(round_) if round_ else None,
        annotator=annotator or None,
        file=parse_path(file) if file else None,
    )


def _add_class(session: Session, names: str, absent: str) -> None:
    if absent.lower() not in ("", "no", "n", "yes", "y"):
        raise IsaError("Type yes or no under Absent.")
    session.add_classes(names.split(","), absent=absent.lower().startswith("y"))


def _add_footage(session: Session, source: str, start: str, stop: str, every: str) -> None:
    session.add(_path(source), start=start or None, stop=stop or None, every=every or None)


def _classes(session: Session) -> str:
    return f"The classes are: {', '.join(session.classes())}."


def _sources(session: Session) -> str:
    sizes = (
        f"{c.source} ({c.frames[0].width}x{c.frames[0].height})"
        for c in session.view.sources()[:20]
    )
    return f"The sources are: {', '.join(sizes)}."


def _zones(session: Session) -> str:
    lines = [
        f"{n}: {source} {describe_points(points)}" for n, source, points in session.zones.list()
    ]
    return "\n".join(lines) or "There is no zone."


MOMENT = "a frame number, or a time such as 1:30"

CHANGES = (
    Change(
        "Submit a file or an edited export",
        lambda _: "Of an export, the frames that were changed become reviewed.",
        {"File": "a label file, a zip or a folder"},
        lambda session, file: session.submit(_path(file)),
    ),
    Change(
        "Withdraw work",
        lambda _: "The answers that meet all that you fill in are taken back, and forgotten.",
        {"Frames": "with commas between", "Round": "", "Annotator": "", "File": ""},
        _withdraw,
    ),
    Change(
        "Add a class",
        lambda session: (
            f"{_classes(session)} Reviewed frames are asked for again, unless it is absent."
        ),
        {"Name": "", "Absent": "no, or yes if no reviewed frame has one"},
        _add_class,
    ),
    Change("Merge two classes", _classes, {"From": "", "Into": ""}, Session.merge_classes),
    Change("Remove a class", _classes, {"Name": ""}, Session.remove_class),
    Change(
        "Add footage",
        _sources,
        {"Footage": "a video or a folder", "From": MOMENT, "To": MOMENT, "Every": "Nth frame"},
        _add_footage,
    ),
    Change("Remove a source", _sources, {"Source": ""}, Session.remove),
    Change(
        "Add a zone to ignore",
        _sources,
        {
            "Points": "two corners or a polygon, in pixels: 0,0 200,40",
            "Source": "if there are several",
        },
        lambda session, points, source: session.zones.add(points, source or None),
    ),
    Change(
        "Remove a zone", _zones, {"Number": ""}, lambda session, n: session.zones.remove(_number(n))
    ),
    Change(
        "Set the guide",
        lambda _: "Its text goes at the top of every round's README.",
        {"File": "a text file with the labelling rules"},
        lambda session, file: session.decide.guide(_path(file)),
    ),
)
