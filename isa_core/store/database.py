"""Opening `session.db`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path

from exchange.errors import IsaError

FORMAT_VERSION = 4

_BUSY_SECONDS = 60


def create(path: Path) -> None:
    schema = resources.files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")


@contextmanager
def transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    """A consistent view. What a `write` block changes is stored whole or not at all.

    The journal is SQLite's default rollback journal: WAL does not work on network file systems.
    """
    try:
        address = f"{path.absolute().as_uri()}?mode=rw"  # never makes an empty database
        with closing(
            sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        ) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _check_version(path, db.execute("PRAGMA user_version").fetchone()[0])
            yield db
            db.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        raise IsaError(
            f"{path}: {error}. Check the disk's free space and the file's permissions, or "
            "restore it from a backup. Every file that was handed in is kept in returns/."
        ) from error


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise IsaError(
            f"{path}: has session format {version}, and this isa knows up to {FORMAT_VERSION}. "
            "Upgrade isa to open it."
        )
    if 0 < version < FORMAT_VERSION:
        raise IsaError(
            f"{path}: has session format {version}, which no release of isa used. Make a new "
            "session, and bring the files in this one's returns/ into it with `isa import`."
        )
    if version < FORMAT_VERSION:
        raise IsaError(f"{path}: not an isa database, or emptied. Restore it from a backup.")
