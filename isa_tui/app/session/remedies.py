"""What can be done about a refused file, a forgotten draft or a conflict."""

from collections.abc import Callable
from functools import partial

from isa_core import Session
from isa_core.api.views import Dispute
from isa_core.store.records import Problem

Remedies = dict[str, Callable[[], object]]


def describe(trouble: Problem | Dispute, session: Session) -> str:
    """Without the commands, which the options stand for, and with paths from the session."""
    if isinstance(trouble, Dispute):
        return trouble.about
    has_options = trouble.kind not in ("class", "notice") or trouble.unknown
    cause = trouble.cause if has_options else trouble.advice
    return f"{trouble.path}: {cause}".replace(f"{session.path.resolve()}/", "")


def remedies(trouble: Problem | Dispute, session: Session) -> Remedies:
    if isinstance(trouble, Dispute):
        return {
            f"Use {side}": partial(session.decide.settle, side.copy, side.annotator, trouble.frames)
            for side in trouble.sides
        }
    found: Remedies = {}
    if trouble.kind == "notice":
        return found
    name, near, submit = trouble.unknown, trouble.nearest, partial(session.submit, trouble.path)
    if name and near:
        found[f"Read {name!r} as {near!r}"] = partial(session.alias_class, name, near)
        found[f"Add {name!r} as a new class"] = partial(session.add_classes, [name])
        found[f"Rename {near!r} to {name!r}"] = partial(session.rename_class, near, name)
    elif trouble.kind == "empty":
        found["Nobody checked those frames: take the others"] = partial(submit, empty="skip")
        found["Those frames are empty: take them all"] = partial(submit, empty="confirm")
    elif trouble.kind in ("draft", "stray"):
        found["Submit it"] = submit

    def set_aside() -> str:
        return f"Moved to {session.set_aside(trouble.path)}."

    return found | {"Set the file aside, unused": set_aside}
