"""The demo's folder: a generated clip, a session on it, and the results."""

import os
from itertools import count
from pathlib import Path
from typing import Any

from exchange.errors import IsaError
from isa_core.api.export.outputs import unused_path
from isa_core.api.export.protection import check_outside_sessions
from isa_core.api.export.target import OutputExists
from isa_core.api.session import Session
from isa_core.progress import Progress

_FRAMES = 150
_BUDGET = "15%"


class Demo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.session = folder / "session"
        self.clip = folder / "aquarium.mp4"
        self.truth = folder / "truth.json"
        self.labels = folder / "labels.json"
        self.video = folder / "annotated.mp4"

    @classmethod
    def in_new_folder(cls) -> "Demo":
        """An earlier demo is left alone: it may hold someone's corrections."""
        return cls(unused_path(Path("isa-demo")))

    def open(self, progress: Progress, **settings: Any) -> Session:
        """Makes the clip and its session, or opens those that exist."""
        from isa_core.api.aquarium import CLASSES, make_aquarium  # OpenCV is slow to import

        if self.clip.exists() and self.session.exists():
            return Session(self.session, progress)
        check_outside_sessions(self.folder)
        if any(path not in (self.clip, self.truth) for path in self.folder.glob("*")):
            raise IsaError(f"{self.folder}: holds other files. Name a new folder for the demo.")
        if not self.clip.exists():
            if taken := next(filter(os.path.lexists, (self.clip, self.truth)), None):
                raise IsaError(f"{taken}: already exists. Name a new folder for the demo.")
            self.folder.mkdir(parents=True, exist_ok=True)
            make_aquarium(self.clip, self.truth, _FRAMES)
        return Session.create(
            self.session, self.clip, CLASSES, progress=progress, budget=_BUDGET, **settings
        )

    def write_results(self, session: Session) -> None:
        self.labels, self.video = _export(session, self.labels), _export(session, self.video)


def _export(session: Session, path: Path) -> Path:
    """Under a numbered name, if someone has changed the file that is there."""
    name, numbers = path.stem, count(2)
    while True:
        try:
            session.export(path)
        except OutputExists:
            path = path.with_stem(f"{name}-{next(numbers)}")
        else:
            return path
