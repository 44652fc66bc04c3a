"""All the queries of one transaction. Those on the session, its classes and messages are here."""

import sqlite3
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from isa_core.media.clip import Clip
from isa_core.store.amendments import Amendments
from isa_core.store.answer_tables import AnswerTables
from isa_core.store.footage_tables import FootageTables
from isa_core.store.forecast_tables import ForecastTables
from isa_core.store.label_tables import LabelTables
from isa_core.store.records import Alias, Classes, Problem

T = TypeVar("T")


class Tables(AnswerTables):
    def __init__(self, db: sqlite3.Connection, cache: dict[object, Any] | None = None) -> None:
        """`cache` lasts from one transaction to the next."""
        self._db, self._cache = db, {} if cache is None else cache
        self.footage, self.labels = FootageTables(db), LabelTables(db)
        self.forecasts = ForecastTables(db)
        self.clips: Sequence[Clip] = ()
        """Set by the `Workspace`, which keeps them from one transaction to the next."""

    def begin_session(self, classes: Sequence[str], clips: Sequence[Clip], root: Path) -> None:
        self._db.execute("INSERT INTO session (id) VALUES (?)", [uuid.uuid4().hex])
        self._insert("classes", enumerate(classes))
        self.footage.insert(clips, root)

    def session_id(self) -> str:
        return self._value("SELECT id FROM session")

    def classes(self) -> Classes:
        aliases = self._db.execute("SELECT name, label, former FROM aliases ORDER BY rowid")
        names = [name for (name,) in self._db.execute("SELECT name FROM classes ORDER BY number")]
        return Classes(names, list(map(Alias._make, aliases)), self.amendments().retired)

    def amendments(self) -> Amendments:
        return self.cached(_amendments, (self.newest_decision(),))

    def replace_classes(self, classes: Classes) -> None:
        """A class keeps its number for ever, so the names may only change or grow."""
        self._db.execute("DELETE FROM aliases")
        self._db.executemany("REPLACE INTO classes VALUES (?, ?)", enumerate(classes.names))
        self._insert("aliases", classes.aliases)

    def history(self) -> tuple[int, ...]:
        """Differs whenever the answers, the decisions or the proposals do."""
        return self.newest_answer(), self.newest_decision(), self.newest_request()

    def version(self) -> tuple[object, ...]:
        """Differs whenever the labels, their track ids or the frames asked for may differ."""
        footage_and_labels = self.labels.version(), self.footage.additions()
        checked = self.forecasts.checked_version()
        return *footage_and_labels, checked, *self.history(), *self.classes().names

    def cached(self, read: Callable[["Tables"], T], version: tuple[int, ...] | None = None) -> T:
        """`read(self)`, which is called again only once the `history` or the `version` changes."""
        version, known = version or self.history(), self._cache.get(read)
        if known and known[0] == version:
            return known[1]
        found = read(self)
        if not self._db.total_changes:  # or they may yet be rolled back
            self._cache[read] = version, found
        return found

    def problems(self) -> list[Problem]:
        return list(map(Problem._make, self._db.execute("SELECT * FROM problems ORDER BY rowid")))

    def replace_problems(self, problems: list[Problem]) -> None:
        self._db.execute("DELETE FROM problems")
        self._insert("problems", problems)

    def log(self, message: str) -> None:
        self._db.execute("INSERT INTO events (message) VALUES (?)", [message])

    def events(self, most: int) -> list[tuple[str, str]]:
        """The newest, oldest first, each with its time in UTC."""
        query = "SELECT at, message FROM events ORDER BY rowid DESC LIMIT ?"
        return self._db.execute(query, [most]).fetchall()[::-1]


def _amendments(tables: Tables) -> Amendments:
    return Amendments(tables.decision_log(), tables._value("SELECT count(*) FROM classes"))
