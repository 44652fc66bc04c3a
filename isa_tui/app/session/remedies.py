"""What can be done about a refused file, an unsubmitted draft or a conflict."""

from collections.abc import Callable
from functools import partial

from isa_core import Session
from isa_core.api import ConflictView, Problem

Remedies = dict[str, Callable[[], object]]


def describe(problem: Problem | ConflictView, session: Session) -> str:
    """With paths relative to the session. The remedy is left out where options replace it."""
    if isinstance(problem, ConflictView):
        return problem.description
    remedy = "" if _fixes(problem, session) else problem.remedy
    description = "\n".join(filter(None, (f"{problem.path}: {problem.cause}", remedy)))
    return description.replace(f"{session.path.resolve()}/", "")


def remedies(problem: Problem | ConflictView, session: Session) -> Remedies:
    """The options for anything but a notice, by their labels."""
    if isinstance(problem, ConflictView):
        return {
            f"Use {side}": partial(session.decide.settle, side.copy, side.annotator, problem.frames)
            for side in problem.sides
        }

    def set_aside() -> str:
        return f"Moved to {session.set_aside(problem.path)}."

    return _fixes(problem, session) | {"Set the file aside, unused": set_aside}


def _fixes(problem: Problem, session: Session) -> Remedies:
    name, near, submit = problem.unknown, problem.nearest, partial(session.submit, problem.path)
    if name and near:
        return {
            f"Read {name!r} as {near!r}": partial(session.alias_class, name, near),
            f"Add {name!r} as a new class": partial(session.add_classes, [name]),
            f"Rename {near!r} to {name!r}": partial(session.rename_class, near, name),
        }
    if problem.kind == "empty":
        return {
            "Nobody checked those frames: ingest the others": partial(submit, empty="skip"),
            "Those frames are empty: ingest them all": partial(submit, empty="confirm"),
        }
    return {"Submit it": submit} if problem.kind in ("draft", "stray") else {}
