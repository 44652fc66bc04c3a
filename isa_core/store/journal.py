"""A second copy of all that cannot be computed again, as a JSON file for each transaction.

An entry is written before its transaction commits, and the database counts the entries. So one
whose commit never came is written over by the next.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from exchange.errors import IsaError
from exchange.files import digest, write_whole
from isa_core.store.database import format_of

_CHANGING = ("session", "classes", "aliases", "clips", "rounds", "held")
"""Small tables. An entry has all of one that has changed."""
_GROWING = (
    *("frames", "landmarks", "streams", "pages", "runs", "asked", "proposals", "sent"),
    *("returns", "answers", "human_boxes", "relations", "skipped", "decisions"),
    *("requests", "request_boxes", "answer_contexts", "attributes", "excerpts"),
)
"""An entry has their new rows."""

Rows = dict[str, list[Any]]


class BrokenJournal(IsaError):
    """An entry is missing or damaged."""


@contextmanager
def recording(db: sqlite3.Connection, folder: Path, whole: bool = False) -> Iterator[None]:
    """Within a write transaction. With `whole`, the entry needs none of the earlier ones."""
    (count,) = db.execute("SELECT entries FROM journal").fetchone()
    if is_ahead(folder, count):
        raise IsaError(
            f"{folder}: it has later work than session.db, which may be an old copy. Run "
            "isa doctor --rebuild on the session, which brings the database up to date."
        )
    whole = whole or not _path(folder, count).exists()
    before = {} if whole else {table: _rows(db, table) for table in _CHANGING}
    ends = {table: 0 if whole else _last_row(db, table) for table in _GROWING}
    yield
    tables = {t: rows for t in _CHANGING if (rows := _rows(db, t)) != before.get(t)}
    tables |= {t: rows for t in _GROWING if (rows := _rows(db, t, after=ends[t]))}
    if tables:
        version = format_of(db)
        entry = {"format": version, "whole": whole, "digest": _digest(tables), "tables": tables}
        folder.mkdir(exist_ok=True)
        write_whole(_path(folder, count + 1), json.dumps(entry).encode())
        db.execute("UPDATE journal SET entries = ?", [count + 1])


def is_ahead(folder: Path, count: int) -> bool:
    """Whether the journal has later commits than a database that has counted `count` entries."""
    return _path(folder, count + 2).exists()


def last_entry(folder: Path) -> int:
    numbers = (path.stem for path in folder.glob("*.json"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


def replay(folder: Path, last: int, version: int) -> Rows:
    """The tables as they were after entry `last`. Entries may be of any format up to `version`:
    a later one only adds tables, which are empty until an entry has them."""
    entries = [_read(_path(folder, last), version)]
    while not entries[-1]["whole"]:
        entries.append(_read(_path(folder, last - len(entries)), version))
    found: Rows = {table: [] for table in (*_CHANGING, *_GROWING)}
    for entry in reversed(entries):
        for table in found.keys() & entry["tables"].keys():
            earlier = found[table] if table in _GROWING else []
            earlier += map(tuple, entry["tables"][table])
            found[table] = earlier
    return found


def contents(db: sqlite3.Connection) -> Rows:
    """What `replay` must give for this database."""
    return {table: _rows(db, table) for table in (*_CHANGING, *_GROWING)}


def restore(db: sqlite3.Connection, tables: Rows, entries: int) -> None:
    """Into a new database."""
    db.execute("PRAGMA defer_foreign_keys = ON")
    for table, rows in tables.items():
        if rows:
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    db.execute("UPDATE journal SET entries = ?", [entries])


def _path(folder: Path, number: int) -> Path:
    return folder / f"{number:08d}.json"


def _read(path: Path, version: int) -> dict[str, Any]:
    try:
        entry = json.loads(path.read_bytes())
        if entry["format"] > version:
            raise IsaError(f"{path}: a newer isa wrote this. Upgrade isa to use it.")
        if entry["digest"] == _digest(entry["tables"]) and isinstance(entry["whole"], bool):
            return entry
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        pass
    raise BrokenJournal(f"{path}: this entry is missing or damaged.")


def _digest(tables: Rows) -> str:
    return digest(json.dumps(tables).encode())[:16]


def _rows(db: sqlite3.Connection, table: str, after: int = -1) -> list[Any]:
    return db.execute(f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid", [after]).fetchall()


def _last_row(db: sqlite3.Connection, table: str) -> int:
    return db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()[0]
