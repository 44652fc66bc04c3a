"""The queries on the last training and the model's labels, all of which can be computed again."""

import json
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.media.clip import Chunk
from isa_core.store.database import Queries
from isa_core.store.joining import join_chunks
from isa_core.store.records import ChunkLabels, ChunkVersion, TrainingRecord

_LABELS = "stretches JOIN stretch_labels USING (id)"


class LabelTables(Queries):
    def trained(self) -> TrainingRecord | None:
        row = self._db.execute("SELECT revision, taught, answer, reviews, model FROM learnt")
        return next(map(TrainingRecord._make, row), None)

    def ensembles(self) -> bytes:
        return self._value("SELECT scorers FROM learnt")

    def replace_training(self, trained: TrainingRecord, ensembles: bytes) -> None:
        self._db.execute("DELETE FROM learnt")
        self._insert("learnt", [(*trained, ensembles)])

    def chunk_versions(self) -> dict[Chunk, ChunkVersion]:
        """Of every chunk that has labels, in order."""
        query = "SELECT clip, start, stop, taught, reviews, basis FROM stretches ORDER BY 1, 2"
        return {
            Chunk(clip, range(start, stop)): ChunkVersion(*version)
            for clip, start, stop, *version in self._db.execute(query)
        }

    def version(self) -> int:
        """Grows whenever labels are stored."""
        return self._value("SELECT coalesce(max(id), 0) FROM stretches")

    def boxes(self) -> list[Boxes]:
        """For each clip, in frame order. Labels from before format 7 have no stored track ids."""
        if self.clips_without_ids():
            return join_chunks(self._chunks("1"), self._clips())
        parts: list[list[Boxes]] = [[] for _ in range(self._clips())]
        query = (
            f"SELECT clip, boxes, ids FROM {_LABELS} JOIN track_ids USING (id) ORDER BY clip, start"
        )
        for clip, blob, stored in self._db.execute(query):
            ids = np.frombuffer(stored, "<i8")
            parts[clip].append(boxes_of(np.frombuffer(blob, "<f8")[: 8 * len(ids)]).but(track=ids))
        return list(map(Boxes.concat, parts))

    def joined(self, clip: int) -> Boxes:
        """With the tracks as the tracker made them."""
        return join_chunks(self._chunks(f"clip = {clip:d}"), clip + 1)[clip]

    def clips_without_ids(self) -> list[int]:
        query = "SELECT DISTINCT clip FROM stretches WHERE id NOT IN (SELECT id FROM track_ids)"
        return [clip for (clip,) in self._db.execute(query)]

    def put_ids(self, clip: int, boxes: Boxes) -> None:
        """`boxes` are the `joined` ones, with their ids."""
        query = "SELECT id, start, stop FROM stretches WHERE clip = ?"
        for number, *ends in self._db.execute(query, [clip]).fetchall():
            ids = boxes.track[slice(*np.searchsorted(boxes.frame, ends))].astype("<i8")
            self._db.execute("REPLACE INTO track_ids VALUES (?, ?)", (number, ids.tobytes()))
        if (highest := int(boxes.track.max(initial=0))) > self.highest_id():
            self._insert("highest_track_id", [(highest,)])

    def highest_id(self) -> int:
        """That was ever stored. An id is not used again once its track is gone."""
        return self._value("SELECT coalesce(max(id), 0) FROM highest_track_id")

    def cuts(self) -> list[list[int]]:
        """For each clip, the first frame of each shot but its first."""
        found: list[list[int]] = [[] for _ in range(self._clips())]
        for clip, cuts in self._db.execute("SELECT clip, cuts FROM stretches ORDER BY clip, start"):
            found[clip] += json.loads(cuts)
        return found

    def embeddings(self, clip: int) -> Array | None:
        """(images, channels). None until one detector has seen every image of the folder."""
        query = (
            "SELECT stop - start, gists FROM stretches JOIN stretch_labels USING (id) "
            "WHERE clip = ? ORDER BY start"
        )
        rows = self._db.execute(query, [clip])
        parts = [np.frombuffer(blob, "<f2").reshape(count, -1) for count, blob in rows]
        images = self._value("SELECT count(*) FROM frames WHERE clip = ?", clip)
        whole = sum(map(len, parts)) == images and len({p.shape[1] for p in parts}) == 1
        return np.concatenate(parts) if whole else None

    def put(self, chunk: Chunk, version: ChunkVersion, labelled: ChunkLabels) -> None:
        """Replaces any chunks that it overlaps."""
        place = chunk.clip, chunk.frames.start, chunk.frames.stop
        self._db.execute("DELETE FROM stretches WHERE clip = ? AND stop > ? AND start < ?", place)
        number = self._db.execute(
            "INSERT INTO stretches VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*place, *version, json.dumps(list(labelled.cuts))),
        ).lastrowid
        arrays = table_of(labelled.boxes).astype("<f8"), labelled.embeddings.astype("<f2")
        self._insert("stretch_labels", [(number, *(array.tobytes() for array in arrays))])

    def _chunks(self, where: str) -> Iterator[tuple[Chunk, Boxes]]:
        query = f"SELECT clip, start, stop, boxes FROM {_LABELS} WHERE {where} ORDER BY clip, start"
        for clip, start, stop, blob in self._db.execute(query):
            yield Chunk(clip, range(start, stop)), boxes_of(np.frombuffer(blob, "<f8"))

    def _clips(self) -> int:
        return self._value("SELECT count(*) FROM clips")


def table_of(boxes: Boxes) -> Array:
    return np.column_stack([boxes.xyxy, boxes.label, boxes.score, boxes.track, boxes.frame])


def boxes_of(values: Array) -> Boxes:
    table = values.reshape(-1, 8)
    return Boxes.of(table[:, :4], *table[:, 4:].T)


def split_boxes(boxes: Boxes, counts: Array) -> list[Boxes]:
    return [boxes[start:stop] for start, stop in pairwise([0, *counts.cumsum().tolist()])]
