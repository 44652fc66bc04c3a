"""What no command writes to, even by force: footage, sessions, and the model in use."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from exchange.errors import IsaError
from isa_core.api.export.outputs import RECORD
from isa_core.api.lookups import find_sessions
from isa_core.store.workspace import DATABASE, JOURNAL, LOCK, SETTINGS, Workspace

_NEVER_FOOTAGE = (".json", ".txt", ".xml", ".yaml", ".html", ".zip", ".safetensors")

Identity = tuple[int, int]


@dataclass(frozen=True)
class Sources:
    """The footage of one session, or of one run of `predict`."""

    whose: str
    """Ends the sentence "this is footage ..."."""
    places: dict[Path, list[str]]
    """Each file that is a clip, and each folder with the names of its images."""
    searched: Collection[Path]
    """Folders under which any image or video would be found as footage."""

    @classmethod
    def of(cls, workspace: Workspace, whose: str) -> "Sources":
        places = {
            c.path.resolve(): [f.file for f in c.frames if f.file] for c in workspace.stored_clips
        }
        # A folder that holds the session too is where its user works, and so exports to.
        folders = (path for path, names in places.items() if names)
        return cls(whose, places, [p for p in folders if not workspace.root.is_relative_to(p)])

    def has(self, path: Path) -> bool:
        """Under any name: a link of either kind, or in another case. Missing footage counts."""
        found = _identity(path)
        return path in self.places or (found is not None and found in self._identities)

    @cached_property
    def _identities(self) -> set[Identity | None]:
        files = (path / name for path, names in self.places.items() for name in names or [""])
        return set(map(_identity, files))


class Protected:
    """Each check raises an `IsaError` that names `path` as it was given."""

    def __init__(self, sources: Sources, model: str, workspace: Workspace | None = None) -> None:
        self._sources, self._model, self._workspace = sources, model, workspace
        self._others: dict[Path, Sources | None] = {}

    @classmethod
    def of(cls, workspace: Workspace) -> "Protected":
        model = ""
        with suppress(IsaError):  # a mistake in isa.toml does not stop an export
            model = workspace.settings().model
        return cls(Sources.of(workspace, "that the session itself uses"), model, workspace)

    def check_file(self, path: Path, is_media: bool) -> None:
        self._check_place(path, is_media)
        self.check_replaced(path, [path.resolve()])

    def check_folder(self, path: Path, has_media: bool) -> None:
        self._check_place(path, has_media)
        folder, own = path.resolve(), [self._workspace.root] if self._workspace else []
        every = self._near(path) if has_media else [self._sources]
        held = [(f"the footage {p}", p) for sources in every for p in sources.places]
        for what, inner in [*held, *((f"the session {root}", root) for root in own)]:
            if inner.is_relative_to(folder):
                raise IsaError(
                    f"{path}: holds other files, among them {what}. Name a new or an empty folder."
                )

    def check_replaced(self, path: Path, files: Collection[Path]) -> None:
        """For the `files` that writing to `path` would replace or delete."""
        media = any(f.suffix.lower() not in _NEVER_FOOTAGE and f.exists() for f in files)
        for sources in self._near(path) if media else [self._sources]:
            if source := next(filter(sources.has, files), None):
                name = path if source == path.resolve() else source
                raise IsaError(
                    f"{name}: this is footage {sources.whose}, and footage is never replaced. "
                    "Name another path."
                )

    def check_sessions(self, path: Path) -> None:
        """In its own session's folder, only names that the session has no use for are free."""
        real, workspace = path.resolve(), self._workspace
        if workspace and _is_reserved(workspace, real):
            raise IsaError(f"{path}: the session itself uses this path. Name another one.")
        check_outside_sessions(path, workspace.root if workspace else None)

    def _check_place(self, path: Path, media: bool) -> None:
        try:
            real = path.resolve()
        except RuntimeError:
            raise IsaError(
                f"{path}: this is a loop of symbolic links. Name another path."
            ) from None
        self.check_sessions(path)
        model = Path(self._model)
        if self._model and model.exists() and real.is_relative_to(model.resolve()):
            who = "the session" if self._workspace else "`predict`"
            raise IsaError(f"{path}: {who} runs on this model. Name another path.")
        if media and not _session_around(real):  # a search for footage passes over sessions
            for sources in self._near(path):
                if folder := next(filter(real.is_relative_to, sources.searched), None):
                    raise IsaError(
                        f"{path}: what is written here would become part of {folder}, which is "
                        f"footage {sources.whose}. Name a path outside that folder."
                    )

    def _near(self, path: Path) -> Iterator[Sources]:
        """Ours, and those of the sessions beside the target, beside ours or in the current folder.
        Footage does not record which sessions use it."""
        yield self._sources
        own = self._workspace.root if self._workspace else None
        folders = {path.resolve().parent, Path.cwd(), *([own.parent] if own else [])}
        for root in sorted({root for near in folders for root in find_sessions(near)} - {own}):
            if root not in self._others:
                self._others[root] = None
                with suppress(IsaError, OSError):
                    self._others[root] = Sources.of(Workspace(root), f"of the session {root}")
            if sources := self._others[root]:
                yield sources


def check_outside_sessions(path: Path, but: Path | None = None) -> None:
    # A session's exchange or cache may be a link to another disk, so the name counts too.
    for place in (path.resolve(), Path(os.path.abspath(path))):  # noqa: PTH100
        session = _session_around(place)
        if session and session.resolve() != but:
            raise IsaError(f"{path}: this is part of the session {session}. Name another path.")
        if place.name == DATABASE:
            raise IsaError(f"{path}: this is the name of a session's database. Name another path.")


def _session_around(path: Path) -> Path | None:
    """The nearest. It may have lost its database, and other programs have a session.db too."""

    def is_session(folder: Path) -> bool:
        return sum(os.path.lexists(folder / n) for n in (DATABASE, JOURNAL, SETTINGS, LOCK)) > 1

    return next(filter(is_session, (path, *path.parents)), None)


def _is_reserved(workspace: Workspace, path: Path) -> bool:
    record = workspace.root / RECORD
    reserved = workspace.cache, workspace.models, workspace.log, workspace.stop_request, record
    beside_database = path.parent == workspace.root and path.name.startswith(DATABASE)
    is_within = any(path.is_relative_to(own.resolve()) for own in reserved)
    return workspace.owns(path) or beside_database or is_within


def _identity(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino
