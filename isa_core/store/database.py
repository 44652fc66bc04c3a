"""Opening `session.db`, and what all queries on it share."""

import json
import shlex
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib import resources
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from exchange.boxes import Array
from exchange.errors import IsaError

FORMAT_VERSION = 7

_FIRST_RELEASED = 4
_BUSY_SECONDS = 60
_RIGHTS = "Check that you may write to the file and to its folder."
_WAIT = "Another process has held it for a minute. Run this again once that has ended."
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Make room on the disk, and run this again.",
    sqlite3.SQLITE_IOERR: "Check the disk, its free space and any quota, and run this again.",
    sqlite3.SQLITE_NOMEM: "Free some memory, and run this again.",
    **dict.fromkeys(
        (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM), _RIGHTS
    ),
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED), _WAIT),
}


class Damaged(IsaError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path}: the database is damaged ({cause}). People's work is also in journal/, and "
            f"this brings it back: isa doctor {shlex.quote(str(path.parent))} --rebuild"
        )


class Queries:
    """Valid within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _value(self, query: str, *given: object) -> Any:
        return self._db.execute(query, given).fetchone()[0]

    def _array(self, query: str, given: Sequence[object] | Mapping[str, object] = ()) -> Array:
        """Its cost grows with the number of values, so select no column that can be derived."""
        rows = self._db.execute(query, given)
        return np.fromiter(chain.from_iterable(rows), float).reshape(-1, len(rows.description))

    def _insert(self, table: str, rows: Iterable[Sequence[object]], clause: str = "") -> None:
        if first := next(rest := iter(rows), None):
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(first))}) {clause}"
            self._db.executemany(insert, chain([first], rest))


def frames_in(keys: Collection[tuple[int, int]] | None) -> tuple[str, dict[str, Any]]:
    """A condition on `clip` and `position`, which None does not restrict, and its parameters."""
    if keys is None:
        return "1", {}
    listed = "SELECT value >> 32, value & 4294967295 FROM json_each(:frames)"
    return f"(clip, position) IN ({listed})", {"frames": json.dumps([c << 32 | p for c, p in keys])}


def create(path: Path) -> None:
    schema = "".join([_script("schema.sql"), *_additions(_FIRST_RELEASED)])
    with _explained(path), closing(sqlite3.connect(path)) as db:
        db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")


@contextmanager
def transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    """A consistent view. What a `write` block changes is stored whole or not at all.

    The journal is SQLite's default rollback journal: WAL does not work on network file systems.
    """
    address = f"{path.absolute().as_uri()}?mode=rw"  # never makes an empty database
    options: dict[str, Any] = {"timeout": _BUSY_SECONDS, "isolation_level": None, "uri": True}
    with _explained(path), closing(sqlite3.connect(address, **options)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        _check_version(path, version := format_of(db))
        if version < FORMAT_VERSION:
            _migrate(db, version, persist=write)
        yield db
        db.execute("COMMIT")


def format_of(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _migrate(db: sqlite3.Connection, version: int, persist: bool) -> None:
    """As part of the transaction. A reader, who may have no right to write, gets the new tables
    in memory."""
    if persist:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    else:
        db.execute("PRAGMA temp_store = MEMORY")
    for script in _additions(version):
        for statement in script.split(";\n"):  # `executescript` would commit first
            db.execute(statement if persist else statement.replace("CREATE", "CREATE TEMP"))


def _additions(version: int) -> list[str]:
    """The tables of each format after that one."""
    return [_script(f"format-{later}.sql") for later in range(version + 1, FORMAT_VERSION + 1)]


def _script(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code not in _REMEDIES:
            raise Damaged(path, str(error)) from error
        raise IsaError(f"{path}: {error}. {_REMEDIES[code]} Nothing is lost.") from error


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise IsaError(
            f"{path}: has session format {version}, and this isa knows up to {FORMAT_VERSION}. "
            "Upgrade isa to open it."
        )
    if 0 < version < _FIRST_RELEASED:
        raise IsaError(
            f"{path}: has session format {version}, which no release of isa used. Make a new "
            "session, and bring the files in this one's returns/ into it with `isa import`."
        )
    if version < _FIRST_RELEASED:
        raise Damaged(path, "it is empty, or not an isa database")
