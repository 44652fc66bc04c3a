"""A session's folder: where things are in it, and its footage."""

import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from exchange.errors import IsaError
from exchange.files import replacing
from exchange.folder import RoundFolder, make_exchange
from exchange.words import counted, listed
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.settings import Settings, read_settings, write_settings
from isa_core.store import database, journal, lock
from isa_core.store.frame_names import find_frame
from isa_core.store.records import Classes
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.zones import Zone

DATABASE, JOURNAL, SETTINGS, LOCK = "session.db", "journal", "isa.toml", "engine.lock"


class Workspace:
    def __init__(self, root: Path, cluster: str | None = None) -> None:
        """`cluster` overrides that setting."""
        self.root = root.resolve()
        self.exchange = self.root / "exchange"
        self.returns = self.root / "returns"
        self.held = self.root / "held"
        self.aside = self.root / "set-aside"
        self.exports = self.root / "exports"
        self.activity = self.root / "engine.json"
        self.stop_request = self.root / "engine.stop"
        self.log = self.root / "engine.log"
        self.models = self.root / "models"
        self.cache = self.root / "cache"
        self._database, self._journal = self.root / DATABASE, self.root / JOURNAL
        self._settings, self._lock = self.root / SETTINGS, self.root / LOCK
        check_is_session(root)
        if not self._database.exists():
            raise database.Damaged(self._database, "it is missing")
        self.clips: list[Clip] = []
        """As of the latest transaction. Each keeps its number, also once it is removed."""
        self.stored_clips: list[Clip] = []
        """The same, as if no clip had been removed and none had zones."""
        self.zones_ever: dict[int, list[Zone]] = defaultdict(list)
        """By clip, removed ones too."""
        self._decisions = -1
        self._footage, self._query_cache = -1, dict[object, Any]()
        self._overrides = {} if cluster is None else {"cluster": cluster}
        with self.reading() as tables:
            self.id = tables.session_id()

    @classmethod
    def create(
        cls, root: Path, classes: Sequence[str], clips: Sequence[Clip], settings: Settings
    ) -> "Workspace":
        """The database comes last, and whole: until it is there, the folder is no session."""
        root.mkdir(parents=True, exist_ok=True)
        try:
            (root / LOCK).touch(exist_ok=False)
        except FileExistsError as error:
            message = f"{root}: another command has just made it. Name a new folder."
            raise IsaError(message) from error
        try:
            with replacing(root / DATABASE) as draft:
                database.create(draft)
                with database.transaction(draft, True) as db, journal.recording(db, root / JOURNAL):
                    Tables(db).begin_session(classes, clips, root.resolve())
                    Tables(db).log(
                        f"Made the session, of {counted(sum(map(len, clips)), 'frame')}."
                    )
                write_settings(root / SETTINGS, settings)
                make_exchange(root / "exchange")
        except BaseException:  # so that the same command can be run again
            for name in (JOURNAL, "exchange"):
                shutil.rmtree(root / name, ignore_errors=True)
            for name in (SETTINGS, LOCK):
                (root / name).unlink(missing_ok=True)
            raise
        return cls(root)

    def settings(self) -> Settings:
        return read_settings(self._settings, self._overrides)

    def state(self) -> SessionState:
        with self.reading() as tables:
            return SessionState.read(tables)

    def classes(self) -> Classes:
        """Read anew each time, as `isa classes` may change them beside a running engine."""
        with self.reading() as tables:
            return tables.classes()

    def owns(self, path: Path) -> bool:
        """Whether a resolved path is, or lies in, something that the session keeps."""
        folders = self.exchange, self.returns, self._journal, self.held, self.aside, self.exports
        files = self._database, self._settings, self._lock, self.activity
        return any(path.is_relative_to(own.resolve()) for own in (*folders, *files))

    def command(self, name: str, *arguments: object) -> str:
        """The `isa` command of that name on this session, quoted for a shell."""
        return f"isa {name} {shlex.join(map(str, (self.root, *arguments)))}"

    def folder(self, round_number: int) -> RoundFolder:
        return RoundFolder.of(self.exchange, round_number)

    def frame(self, key: FrameKey) -> Frame:
        return self.stored_clips[key.clip].frames[key.position]

    def token(self, key: FrameKey) -> str:
        return self.stored_clips[key.clip].token(key.position)

    def name_frames(self, keys: Sequence[FrameKey], most: int = 5) -> str:
        more = len(keys) - most
        return ", ".join(map(self.token, keys[:most])) + (f" and {more} more" if more > 0 else "")

    def name_runs(self, keys: Sequence[FrameKey], most: int = 30) -> str:
        """For sorted frames, such as "a_f000003 and a_f000020 to a_f000035"."""
        runs = groupby(enumerate(keys), lambda pair: (pair[1].clip, pair[1].position - pair[0]))
        names: list[str] = []
        for own in ([self.token(key) for _, key in run] for _, run in runs):
            names += own if len(own) < 4 else [f"{own[0]} to {own[-1]}"]
        return listed(names, most)

    def key(self, frame: str | int) -> FrameKey:
        """From its token, its image's name, or its number if there is one clip."""
        return find_frame(self.present_clips(), str(frame))

    def present_clips(self) -> list[Clip]:
        """As they are now, without those that were removed."""
        with self.reading():
            return [clip for clip in self.clips if len(clip)]

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with database.transaction(self._database, write=False) as db:
            yield self._refresh_clips(Tables(db, self._query_cache))

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        self.check_writable()
        with (
            database.transaction(self._database, write=True) as db,
            journal.recording(db, self._journal),
        ):
            yield self._refresh_clips(Tables(db, self._query_cache))

    def check_writable(self) -> None:
        for path in (self.root, self._database, self._lock):
            if path.exists() and not os.access(path, os.W_OK, effective_ids=True):
                raise IsaError(
                    f"{path}: it is read-only for this account. Run this as the session's owner, "
                    "or on a copy. To submit a file, put it into the round's done/ folder."
                )

    def engine_lock(self) -> AbstractContextManager[None]:
        self.check_writable()
        return lock.holding(self._lock)

    def engine_is_running(self) -> bool:
        return lock.is_held(self._lock)

    def _refresh_clips(self, tables: Tables) -> Tables:
        if (footage := tables.footage.version()) > self._footage:
            self.stored_clips, self._footage = tables.footage.clips(self.root), footage
            self._decisions = -1
        if (decisions := tables.newest_decision()) != self._decisions:
            amendments, self._decisions = tables.amendments(), decisions
            self.zones_ever = defaultdict(list)
            for zone in (d for d, _ in amendments.log if d.kind == "zone"):
                self.zones_ever[zone.clip].append(amendments.every_zone[zone.number])
            self.clips = [
                replace(clip, frames=(), span=None)
                if clip.number in amendments.removed_clips
                else replace(clip, zones=amendments.zones.get(clip.number, ()))
                for clip in self.stored_clips
            ]
        tables.clips = self.clips
        return tables


def check_is_session(root: Path) -> None:
    if not ((root / DATABASE).is_file() or journal.last_entry(root / JOURNAL)):
        raise IsaError(
            f"{root}: not a session, as it has no session.db. Check the path, or make one "
            "with `isa init`."
        )


def user_state_folder() -> Path:
    """For what a read-only session cannot keep."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
    return Path(state, "isa")
