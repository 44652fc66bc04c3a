"""The queries on the footage."""

import os
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

from isa_core.media.clip import Clip, Frame, Landmark


class FootageTables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, clips: Sequence[Clip], root: Path) -> None:
        """New clips, and old ones that have more frames at their end."""
        self.insert(clips, root)
        self._db.execute("UPDATE session SET additions = additions + 1")

    def move(self, paths: Mapping[int, Path], root: Path) -> None:
        rows = ((str(path), os.path.relpath(path, root), clip) for clip, path in paths.items())
        self._db.executemany("UPDATE clips SET path = ?, nearby = ? WHERE number = ?", rows)
        self._db.execute("UPDATE session SET moves = moves + 1")

    def version(self) -> int:
        return self._db.execute("SELECT additions + moves FROM session").fetchone()[0]

    def additions(self) -> int:
        return self._db.execute("SELECT additions FROM session").fetchone()[0]

    def frames(self) -> int:
        return self._db.execute("SELECT count(*) FROM frames").fetchone()[0]

    def clips(self, root: Path) -> list[Clip]:
        """One that is not where it was may have moved with the session, which is at `root`."""
        clips = []
        query = (
            "SELECT width, height, file, fingerprint FROM frames WHERE clip = ? ORDER BY position"
        )
        landmarks = "SELECT position, timestamp, checksum FROM landmarks WHERE clip = ? ORDER BY 1"
        for number, source, slug, was, nearby, kind, fingerprint in self._db.execute(
            "SELECT * FROM clips ORDER BY number"
        ):
            path = next(filter(os.path.exists, (was, os.path.normpath(root / nearby))), was)
            rows = self._db.execute(query, [number])
            if kind == "video":  # its frames are all alike, and may be very many
                (count,) = self._db.execute("SELECT count(*) FROM frames WHERE clip = ?", [number])
                frames = (Frame(*next(rows)),) * count[0]
            else:
                frames = tuple(map(Frame._make, rows))
            marks = tuple(map(Landmark._make, self._db.execute(landmarks, [number])))
            clips.append(Clip(number, source, slug, Path(path), kind, frames, fingerprint, marks))
        return clips

    def insert(self, clips: Sequence[Clip], root: Path) -> None:
        for clip in clips:
            paths = str(clip.path), os.path.relpath(clip.path, root)
            row = clip.number, clip.source, clip.slug, *paths, clip.kind, clip.fingerprint
            self._db.execute(
                "INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (number) DO NOTHING",
                row,
            )
            self._db.executemany(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                ((clip.number, position, *frame) for position, frame in enumerate(clip.frames)),
            )
            marks = ((clip.number, *mark) for mark in clip.landmarks)
            self._db.executemany("INSERT INTO landmarks VALUES (?, ?, ?, ?)", marks)
