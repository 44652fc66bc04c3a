"""Rebuilding the database from the journal, or the journal from the database."""

import shlex
from itertools import count
from pathlib import Path

from exchange.errors import IsaError
from exchange.files import replacing
from exchange.words import counted
from isa_core.api.doctor.session import check_database, check_journal
from isa_core.store import database, journal, lock
from isa_core.store.tables import Tables
from isa_core.store.workspace import DATABASE, JOURNAL, LOCK


def rebuild(root: Path) -> str:
    """Repairs whichever of the two is damaged, and returns what it did. It deletes nothing."""
    if _damage(root) is None and _has_journal(root):
        return "The database and the journal are intact, so nothing was rebuilt."
    with lock.holding(root / LOCK):
        if _damage(root):
            return _from_journal(root)
        with (
            database.transaction(root / DATABASE, write=True) as db,
            journal.recording(db, root / JOURNAL, whole=True),
        ):
            Tables(db).log(message := "Rewrote the journal from the database.")
    return message


def _damage(root: Path) -> database.Damaged | None:
    """Any other error, such as a newer format, is raised."""
    try:
        check_database(root)
    except database.Damaged as damage:
        return damage
    return None


def _has_journal(root: Path) -> bool:
    try:
        return bool(check_journal(root))
    except journal.BrokenJournal:
        return False


def _from_journal(root: Path) -> str:
    path, last = root / DATABASE, journal.last_entry(root / JOURNAL)
    try:
        tables = journal.replay(root / JOURNAL, last, database.FORMAT_VERSION)
    except journal.BrokenJournal as error:
        raise IsaError(
            f"{error} So the database cannot be rebuilt. Make a new session of the same footage, "
            f"and give it the files in {shlex.quote(str(root / 'returns'))} with isa import, "
            "oldest first."
        ) from error
    message = f"Rebuilt the database, with {counted(len(tables['answers']), 'frame review')}."
    kept = next(p for n in count(1) if not (p := root / f"{DATABASE}.damaged-{n}").exists())
    with replacing(path) as draft:
        database.create(draft)
        with database.transaction(draft, write=True) as db:
            journal.restore(db, tables, last)
            Tables(db).log(message)
        for ending in ("-journal", ""):  # SQLite would roll the old one back into the new file
            if (old := Path(f"{path}{ending}")).exists():
                old.rename(f"{kept}{ending}")
    old_copy = f" The old one is {kept}." if kept.exists() else ""
    return f"{message} The next step trains and labels again.{old_copy}"
