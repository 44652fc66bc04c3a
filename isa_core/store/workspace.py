"""A session's folder: where things are in it, and its footage."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from exchange.errors import IsaError
from exchange.folder import RoundFolder
from exchange.names import frame_token, stem
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.settings import Settings, read_settings, write_settings
from isa_core.store import database
from isa_core.store.records import Classes
from isa_core.store.tables import Tables

_LOCK_PATIENCE_SECONDS = 1.0
"""`status` takes the engine's lock for an instant, to see whether it is free."""


class Workspace:
    def __init__(self, root: Path, cluster: str | None = None) -> None:
        """`cluster` takes the place of that setting."""
        self.root = root.resolve()
        self.exchange = self.root / "exchange"
        self.returns = self.root / "returns"
        self.held = self.root / "held"
        self.aside = self.root / "set-aside"
        self.activity = self.root / "engine.json"
        self.stop_request = self.root / "engine.stop"
        self.log = self.root / "engine.log"
        self.models = self.root / "models"
        self.cache = self.root / "cache"
        self._database = self.root / "session.db"
        self._settings = self.root / "isa.toml"
        self._lock = self.root / "engine.lock"
        if not self._database.is_file():
            raise IsaError(
                f"{root}: not a session, as it has no session.db. Check the path, or make one "
                "with `isa init`."
            )
        self.clips: list[Clip] = []
        """As of the latest transaction. They only ever grow, by `isa add`."""
        self._additions, self._memory = -1, dict[object, Any]()
        self._given = {} if cluster is None else {"cluster": cluster}
        with self.reading() as tables:
            self.id = tables.session_id()

    @classmethod
    def create(
        cls, root: Path, classes: Sequence[str], clips: Sequence[Clip], settings: Settings
    ) -> "Workspace":
        """The database comes last, and whole: until it is there, the folder is no session."""
        draft = root / f".{uuid.uuid4().hex}.db"
        root.mkdir(parents=True, exist_ok=True)
        try:
            database.create(draft)
            with database.transaction(draft, write=True) as db:
                Tables(db).begin_session(classes, clips)
                Tables(db).log(f"Made the session, of {sum(map(len, clips))} frames.")
            write_settings(root / "isa.toml", settings)
            (root / "exchange").mkdir()
            (root / "engine.lock").touch()
            draft.rename(root / "session.db")
        finally:
            draft.unlink(missing_ok=True)
        return cls(root)

    def settings(self) -> Settings:
        return read_settings(self._settings, self._given)

    def classes(self) -> Classes:
        """Read anew each time, as `isa classes` may change them beside a running engine."""
        with self.reading() as tables:
            return tables.classes()

    def owns(self, path: Path) -> bool:
        """Whether a resolved path is, or lies in, something that the session keeps."""
        kept = (
            self.exchange,
            self.returns,
            self.held,
            self.aside,
            self._database,
            self._settings,
            self._lock,
        )
        return any(path.is_relative_to(own.resolve()) for own in (*kept, self.activity))

    def folder(self, round_number: int) -> RoundFolder:
        return RoundFolder.of(self.exchange, round_number)

    def frame(self, key: FrameKey) -> Frame:
        return self.clips[key.clip].frames[key.position]

    def token(self, key: FrameKey) -> str:
        return frame_token(self.clips[key.clip].slug, key.position)

    def name_frames(self, keys: Sequence[FrameKey], most: int) -> str:
        more = len(keys) - most
        return ", ".join(map(self.token, keys[:most])) + (f" and {more} more" if more > 0 else "")

    def key(self, token: str) -> FrameKey:
        slug, _, number = stem(token).lower().rpartition("_f")
        for clip in self.clips:
            if clip.slug == slug and number.isdecimal() and int(number[:20]) < len(clip):
                return FrameKey(clip.number, int(number))
        last = self.token(FrameKey(0, len(self.clips[0]) - 1))
        raise IsaError(f"{token!r} is not a frame of this session. Name one such as {last}.")

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with database.transaction(self._database, write=False) as db:
            yield self._catch_up(Tables(db, self._memory))

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with database.transaction(self._database, write=True) as db:
            yield self._catch_up(Tables(db, self._memory))

    @contextmanager
    def engine_lock(self) -> Iterator[None]:
        """The system drops the lock when its holder dies, so a crash leaves nothing to clear."""
        try:
            held = FileLock(self._lock).acquire(timeout=_LOCK_PATIENCE_SECONDS)
        except Timeout as error:
            raise IsaError(
                f"{self.root}: another isa process is running this session, and takes in "
                "whatever is handed in. Wait for it, or end it with `isa stop` and run this again."
            ) from error
        with held:
            yield

    def engine_is_running(self) -> bool:
        try:
            # Two that only look must not take each other for an engine.
            with FileLock(self._lock).acquire(timeout=0.03, poll_interval=0.005):
                return False
        except Timeout:
            return True
        except OSError:  # we may only read this session
            return False

    def _catch_up(self, tables: Tables) -> Tables:
        if (additions := tables.additions()) > self._additions:
            self.clips, self._additions = tables.clips(), additions
        return tables
