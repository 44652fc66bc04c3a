"""What came of each file in the exchange folder, so that it is read once."""

import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Literal, NamedTuple

from exchange.errors import BadFile
from exchange.folder import RoundFolder
from exchange.stability import signature, wait_until_stable
from exchange.submission import companions
from isa_core.review.ingest import Ingested
from isa_core.review.parsing import UnknownClass
from isa_core.review.plausibility import MaybeUnopened
from isa_core.review.revisions import in_order_of_saving
from isa_core.review.storing import printable
from isa_core.review.validation import Misplaced
from isa_core.store.records import Problem

_HELD = "Once the session knows the class, this file goes in without being sent again."


class Outcome(NamedTuple):
    refusal: Problem | None = None
    taken: Ingested = Ingested()

    @classmethod
    def refused(cls, path: Path, error: BadFile) -> "Outcome":
        where, cause, remedy = map(printable, (str(path), error.cause, error.remedy))
        if isinstance(error, UnknownClass):
            remedy += f"\n{_HELD}"
            return cls(Problem("class", where, cause, remedy, error.name, error.nearest))
        kinds: dict[type, Literal["empty", "stray"]] = {MaybeUnopened: "empty", Misplaced: "stray"}
        return cls(Problem(kinds.get(type(error), "file"), where, cause, remedy))


Outcomes = dict[Path, Outcome]


class OutcomeCache:
    """A file is read again only if it has changed, or if it is not in use and the session has."""

    def __init__(self) -> None:
        self.session: Hashable = None
        """Differs whenever a file could be judged differently."""
        self._known: dict[Path, tuple[Hashable, Hashable, Outcome]] = {}

    def take_new(self, paths: list[Path], how: str, take: Callable[[Path], Ingested]) -> Outcomes:
        """`take` is called for each that is new and complete. Only those have `taken.frames`."""
        parts = {path: _parts(path) for path in paths}
        states = {path: (how, *map(signature, [path, *parts[path]])) for path in paths}
        outcomes = {
            path: self._known[path][2] for path in paths if self._is_current(path, states[path])
        }
        fresh = [path for path in paths if path not in outcomes]
        wait_until_stable(part for path in fresh if os.path.isdir(path) for part in parts[path])  # noqa: PTH112
        stable = wait_until_stable(fresh)
        for path in in_order_of_saving(stable):
            try:
                outcomes[path] = Outcome(None, take(path))
                kept = Outcome(None, outcomes[path].taken._replace(frames=0))
            except BadFile as error:
                outcomes[path] = kept = Outcome.refused(path, error)
            self._known[path] = (how, stable[path], *states[path][2:]), self.session, kept
        for path in fresh:
            if path not in outcomes and signature(path):
                unfinished = BadFile("it is still being written. It goes in once complete.")
                outcomes[path] = Outcome.refused(path, unfinished)
        return {path: outcomes[path] for path in paths if path in outcomes}

    def _is_current(self, path: Path, state: Hashable) -> bool:
        was, session, outcome = self._known.get(path, (None, None, Outcome()))
        return was == state and (outcome == Outcome() or session == self.session)


def _parts(path: Path) -> list[Path]:
    """The other files that reading it depends on."""
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return companions(path)
    files = RoundFolder(path).inventory()
    labels = [*files.returns, *files.in_place]
    folders = dict.fromkeys(file.parent for file in labels)  # which a new DONE changes
    return [*labels, *folders]
