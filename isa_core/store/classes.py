"""Naming a session's classes."""

import re
from collections.abc import Sequence

from exchange.errors import IsaError
from exchange.names import class_key
from isa_core.store.records import Alias, Classes

_LONGEST = 200
_NOT_TEXT = re.compile("[\\ud800-\\udfff\\ufffe\\uffff]")
"""Bytes of another encoding than the terminal's become such code points."""


def check_names(listed: Sequence[str]) -> list[str]:
    """From a list, or from one text with commas between."""
    names: dict[str, str] = {}
    given = listed.split(",") if isinstance(listed, str) else listed
    for name in filter(None, map(str.strip, given)):
        if class_key(name) in names:
            raise IsaError(f"The class {name!r} is named twice. Name each class once.")
        # XML and lists with a name to a line cannot hold these.
        if len(name) > _LONGEST or len(name.splitlines()) > 1 or any(c < " " for c in name):
            raise IsaError(
                f"The class {name[:_LONGEST]!r} has a line break, a control character or more "
                f"than {_LONGEST} characters. Give it a plainer name."
            )
        if _NOT_TEXT.search(name):
            raise IsaError(f"The class {name!r} is not Unicode text. Give its name in UTF-8.")
        names[class_key(name)] = name
    if not names:
        raise IsaError("No class was named. Name at least one, as in --classes car,person.")
    return list(names.values())


def added(classes: Classes, names: Sequence[str]) -> Classes:
    for name in check_names(names):
        classes = _freed(classes, name, None)
        classes = classes._replace(names=[*classes.names, name])
    return classes


def aliased(classes: Classes, alias: str, meant: str) -> Classes:
    (alias,), label = check_names([alias]), classes.find(meant)
    known = classes.labels().get(class_key(alias))
    if known is not None and classes.retired.get(known, known) == label:
        return classes
    classes = _freed(classes, alias, None)
    return classes._replace(aliases=[*classes.aliases, Alias(alias, label, former=False)])


def renamed(classes: Classes, old: str, new: str) -> Classes:
    """The old name stays as an alias, because files that were sent out still use it."""
    (new,), label = check_names([new]), classes.find(old)
    names, aliases, retired = _freed(classes, new, label)
    if class_key(names[label]) != class_key(new):
        aliases = [*aliases, Alias(names[label], label, former=True)]
    return Classes([*names[:label], new, *names[label + 1 :]], aliases, retired)


def _freed(classes: Classes, name: str, owner: int | None) -> Classes:
    """Without the alias `name`, which may have been a mistake. Only `owner` may be called so."""
    key = class_key(name)
    for label in classes.live():
        if class_key(taken := classes.names[label]) == key and label != owner:
            raise IsaError(
                f"{taken!r} is a class already. To make one class of two, use isa classes merge."
            )
    for alias in (alias for alias in classes.aliases if alias.label not in classes.retired):
        if class_key(alias.name) == key and alias.former and alias.label != owner:
            raise IsaError(
                f"{name!r} was the name of {classes.names[alias.label]!r}, and means that class "
                "in files that were sent out. Choose another name."
            )
    return classes._replace(aliases=[a for a in classes.aliases if class_key(a.name) != key])
