"""Checks of a session. They change nothing."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from exchange.errors import IsaError
from exchange.submission import Submission
from exchange.words import counted, listed
from isa_core.api.doctor.checks import Finding, check
from isa_core.detection.cache_limit import SPARE_BYTES, format_bytes
from isa_core.media.clip import check_unchanged
from isa_core.progress import Progress
from isa_core.store import database, journal
from isa_core.store.workspace import DATABASE, JOURNAL, Workspace

_NAMED = 5
_LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "local_lock=posix"}


def check_session(root: Path, progress: Progress) -> Iterator[Finding]:
    yield (stored := check("database", partial(check_database, root)))
    if stored.ok:
        workspace = Workspace(root)
        yield check("journal", partial(check_journal, root))
        yield check("returns", partial(_returns, workspace))
        yield check("footage", partial(_footage, workspace, progress))
        yield check("disk", partial(_disk, workspace))


def check_database(root: Path) -> str:
    workspace = Workspace(root)
    with database.transaction(root / DATABASE, write=False) as db:
        (integrity,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        (count,) = db.execute("SELECT entries FROM journal").fetchone()
        version = database.format_of(db)
        if integrity != "ok" or db.execute("PRAGMA foreign_key_check").fetchone():
            raise database.Damaged(root / DATABASE, "its tables are inconsistent")
        if journal.is_ahead(root / JOURNAL, count):
            raise database.Damaged(root / DATABASE, "it is older than the journal")
        with suppress(journal.BrokenJournal):  # `check_journal` reports that
            replayed = journal.replay(root / JOURNAL, count, database.FORMAT_VERSION)
            if replayed != journal.contents(db):
                raise database.Damaged(root / DATABASE, "it differs from the journal")
    return f"format {version}, {counted(len(workspace.state().reviews), 'reviewed frame')}"


def check_journal(root: Path) -> str:
    try:
        journal.replay(root / JOURNAL, journal.last_entry(root / JOURNAL), database.FORMAT_VERSION)
    except journal.BrokenJournal as error:
        command = f"isa doctor {shlex.quote(str(root))} --rebuild"
        raise journal.BrokenJournal(f"{error} {command} rewrites the journal.") from error
    return "the database can be rebuilt from it"


def _returns(workspace: Workspace) -> str:
    with workspace.reading() as tables:
        files = {workspace.returns / file.copy: file for file in tables.returns()}
    lost = [
        str(path)
        for path, file in files.items()
        if not path.is_file()
        or Submission(Path(file.sent_as).name, path.read_bytes()).digest() != file.digest
    ]
    if lost:
        raise IsaError(
            f"{listed(lost, _NAMED)}: missing or changed. The boxes are still in the database and "
            "the journal. Restore the copies from a backup if you want the original files."
        )
    return f"{counted(len(files), 'file')}, as received"


def _footage(workspace: Workspace, progress: Progress) -> str:
    files = {
        clip.path / (frame.file or ""): frame.fingerprint or clip.fingerprint
        for clip in workspace.clips
        for frame in clip.frames[: 1 if clip.kind == "video" else None]
    }
    errors = []
    for path in progress.track(files, "Checking the footage", len(files)):
        try:
            check_unchanged(path, files[path])
        except IsaError as error:
            errors.append(str(error))
    if errors:
        more = [f"and {len(errors) - _NAMED} more"] if len(errors) > _NAMED else []
        raise IsaError("\n".join([*errors[:_NAMED], *more]))
    return f"{counted(len(files), 'file')}, unchanged"


def _disk(workspace: Workspace) -> str:
    root, mounts = workspace.root, psutil.disk_partitions(all=True)
    above = (mount for mount in mounts if root.is_relative_to(mount.mountpoint))
    mount = max(above, key=lambda mount: len(mount.mountpoint), default=None)
    if mount and (options := _LOCAL_LOCKS & set(mount.opts.split(","))):
        raise IsaError(
            f"{mount.mountpoint} is mounted with {min(options)}, so other machines do not see "
            "this one's locks. Mount it without, or use the session from this machine alone."
        )
    workspace.check_writable()
    if (free := shutil.disk_usage(root).free) < SPARE_BYTES:
        raise IsaError(
            f"{root}: its disk has {format_bytes(free)} free. Make room, or delete cache/."
        )
    return f"{format_bytes(free)} free" + (f" on {mount.fstype}" if mount else "")
