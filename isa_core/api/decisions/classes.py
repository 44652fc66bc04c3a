"""Adding, merging and removing classes."""

from collections.abc import Sequence

from exchange.errors import IsaError
from exchange.names import class_key
from exchange.words import counted
from isa_core.api.decisions.log import Entry
from isa_core.store.classes import added, check_names
from isa_core.store.records import Decision
from isa_core.store.state import SessionState


def add_classes(entry: Entry, names: Sequence[str], absent: bool) -> None:
    """With `absent`, a class that is there already is only said to be absent."""
    for name in check_names(names):
        classes = entry.tables.classes()
        label = classes.labels().get(class_key(name))
        if absent and label is not None and _unreviewed(entry, label):
            frames = counted(_unreviewed(entry, label), "frame")
            summary = f"There is no {name} on the {frames} reviewed before it was a class."
            entry.add(Decision("absent", summary, label=label, absent=True))
            continue
        entry.tables.replace_classes(added(classes, [name]))
        reviews, label = len(entry.state.reviews), len(classes.names)
        summary = f"Added the class {name}" + ", which no reviewed frame has" * bool(
            absent and reviews
        )
        entry.add(Decision("add_class", f"{summary}.", label=label, absent=absent))


def merge_classes(entry: Entry, name: str, into: str) -> None:
    classes = entry.tables.classes()
    old, new = classes.find(name), classes.find(into)
    if old == new:
        raise IsaError(f"{name!r} and {into!r} are one class. Name two.")
    summary = f"Merged the class {classes.names[old]} into {classes.names[new]}."
    entry.add(Decision("merge_class", summary, label=old, into=new))


def remove_class(entry: Entry, name: str) -> None:
    classes = entry.tables.classes()
    if classes.live() == [label := classes.find(name)]:
        raise IsaError(f"{name!r} is the only class. Add another first, or rename it.")
    drawn = sum(int((r.boxes.objects.label == label).sum()) for r in entry.state.reviews.values())
    summary = f"Removed the class {classes.names[label]}, with {counted(drawn, 'reviewed box')}."
    entry.add(Decision("remove_class", summary, label=label))


def _unreviewed(entry: Entry, label: int) -> int:
    reviews = SessionState.read(entry.tables).incomplete.values()
    return sum(label in review.unreviewed_classes for review in reviews)
