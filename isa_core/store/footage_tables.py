"""The queries on the footage."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from isa_core.media.clip import Clip, Frame, Scale, SeekPoint
from isa_core.store.database import Queries

_IF_NEW = "ON CONFLICT DO NOTHING"


class FootageTables(Queries):
    def add(self, clips: Sequence[Clip], root: Path) -> None:
        """New clips, and old ones that have more frames at their end."""
        self.insert(clips, root)
        self._db.execute("UPDATE session SET additions = additions + 1")

    def move(self, paths: Mapping[int, Path], root: Path) -> None:
        rows = ((str(path), os.path.relpath(path, root), clip) for clip, path in paths.items())
        self._db.executemany("UPDATE clips SET path = ?, nearby = ? WHERE number = ?", rows)
        self._db.execute("UPDATE session SET moves = moves + 1")

    def version(self) -> int:
        return self._value("SELECT additions + moves FROM session")

    def additions(self) -> int:
        return self._value("SELECT additions FROM session")

    def clips(self, root: Path) -> list[Clip]:
        """A clip that is not at its stored path may have moved with the session at `root`."""
        clips, streams = [], dict(self._db.execute("SELECT clip, stream FROM streams"))
        excerpts = {clip: rest for clip, *rest in self._db.execute("SELECT * FROM excerpts")}
        seek_points = (
            "SELECT position, timestamp, checksum FROM landmarks WHERE clip = ? ORDER BY 1"
        )
        for number, source, slug, was, nearby, kind, fingerprint in self._db.execute(
            "SELECT * FROM clips ORDER BY number"
        ):
            path = Path(next(filter(os.path.exists, (was, os.path.normpath(root / nearby))), was))
            frames, stream = self._frames(number), streams.get(number, 0)
            marks = tuple(map(SeekPoint._make, self._db.execute(seek_points, [number])))
            start, step = excerpts.get(number, (0, 0))
            span = range(start, start + step * len(frames), step) if step else None
            named = number, source, slug, path, kind
            clips.append(Clip(*named, frames, fingerprint, marks, stream, span))
        return clips

    def insert(self, clips: Sequence[Clip], root: Path) -> None:
        for clip in clips:
            paths = str(clip.path), os.path.relpath(clip.path, root)
            row = clip.number, clip.source, clip.slug, *paths, clip.kind, clip.fingerprint
            self._insert("clips", [row], "ON CONFLICT (number) DO NOTHING")
            number, frames = clip.number, clip.frames
            self._insert("frames", ((number, at, *f[:4]) for at, f in enumerate(frames)), _IF_NEW)
            pages = ((number, at, f.page) for at, f in enumerate(frames) if f.page is not None)
            self._insert("pages", pages, _IF_NEW)
            runs = ((number, at, scale and json.dumps(scale)) for at, scale in _runs(clip))
            self._insert("runs", runs, _IF_NEW)
            self._insert("landmarks", ((number, *mark) for mark in clip.seek_points))
            self._insert("streams", [(number, clip.stream)] if clip.stream else [])
            self._insert(
                "excerpts", [(number, clip.span.start, clip.span.step)] if clip.span else []
            )

    def _frames(self, clip: int) -> tuple[Frame, ...]:
        query = (
            "SELECT width, height, file, fingerprint, page FROM frames LEFT JOIN pages "
            "USING (clip, position) WHERE clip = ? AND position >= ? AND position < ? "
            "ORDER BY position"
        )
        count = self._value("SELECT count(*) FROM frames WHERE clip = ?", clip)
        runs = "SELECT position, scale FROM runs WHERE clip = ? ORDER BY 1"
        scales, frames = {0: None} | dict(self._db.execute(runs, [clip])), list[Frame]()
        for start, stop in pairwise([*scales, count]):
            scale = tuple(map(tuple, json.loads(text))) if (text := scales[start]) else None
            rows = self._db.execute(query, [clip, start, stop])
            own = (Frame._make((*row, scale)) for row in rows)
            first = next(own)
            # A video's frames are all alike within a run, and may be very many.
            frames += [first] * (stop - start) if first.is_video else [first, *own]
        return tuple(frames)


def _runs(clip: Clip) -> Iterator[tuple[int, Scale | None]]:
    first = clip.frames[0]._replace(scale=None)
    for position, (before, frame) in enumerate(pairwise((first, *clip.frames))):
        if frame.scale != before.scale or (frame.is_video and frame != before):
            yield position, frame.scale
