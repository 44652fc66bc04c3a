"""The queries on rounds and their proposals."""

from collections.abc import Iterable, Mapping
from typing import Literal

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.database import Queries
from isa_core.store.label_tables import boxes_of, split_boxes, table_of
from isa_core.store.records import Round

_BOX = "x1, y1, x2, y2, label, score, track"


class RoundTables(Queries):
    def rounds(self) -> list[Round]:
        frames: dict[int, dict[FrameKey, str | None]] = {}
        reasons: dict[int, dict[FrameKey, str]] = {}
        for number, annotator, reason, *key in self._db.execute(
            "SELECT round, annotator, reason, clip, position FROM asked ORDER BY clip, position"
        ):
            frames.setdefault(number, {})[FrameKey(*key)] = annotator
            reasons.setdefault(number, {})[FrameKey(*key)] = reason
        return [
            Round(number, frames[number], reasons[number], classes, additions, *map(bool, flags))
            for number, classes, additions, *flags in self._db.execute(
                "SELECT number, classes, additions, published, handed_in, cut_short FROM rounds "
                "ORDER BY number"
            )
        ]

    def add_round(
        self,
        proposals: Mapping[FrameKey, Boxes],
        annotators: Mapping[FrameKey, str],
        reasons: Mapping[FrameKey, str],
        additions: int,
    ) -> None:
        insert = "INSERT INTO rounds (classes, additions) SELECT count(*), ? FROM classes"
        number = self._db.execute(insert, [additions]).lastrowid
        for key, boxes in proposals.items():
            row = *key, number, annotators.get(key), reasons[key]
            self._insert("asked", [row])
            rows = table_of(boxes.but(frame=key.position)).tolist()
            self._insert("proposals", ((key.clip, *box) for box in rows))

    def mark_round(self, number: int, flag: Literal["published", "handed_in", "cut_short"]) -> None:
        self._db.execute(f"UPDATE rounds SET {flag} = 1 WHERE number = ? AND NOT {flag}", [number])

    def proposals(self) -> dict[FrameKey, Boxes]:
        """For every frame that was asked for."""
        asked = self._db.execute("SELECT clip, position FROM asked")
        found = dict.fromkeys(map(FrameKey._make, asked), Boxes.of())
        table = self._array(f"SELECT {_BOX} FROM proposals ORDER BY clip, position, rowid")
        groups = "SELECT clip, position, count(*) FROM proposals GROUP BY 1, 2 ORDER BY 1, 2"
        clips, positions, counts = self._array(groups).astype(int).T
        boxes = Boxes.of(table[:, :4], *table[:, 4:].T).but(frame=positions.repeat(counts))
        keys = map(FrameKey, clips.tolist(), positions.tolist())
        return found | dict(zip(keys, split_boxes(boxes, counts), strict=True))

    def proposed(self, key: FrameKey) -> Boxes | None:
        """None for a frame that was never asked for."""
        where = "WHERE clip = ? AND position = ?"
        if not self._db.execute(f"SELECT 1 FROM asked {where}", key).fetchone():
            return None
        query = f"SELECT {_BOX}, position FROM proposals {where} ORDER BY rowid"
        return boxes_of(self._array(query, key))

    def add_sent(self, digests: Iterable[str]) -> None:
        self._insert("sent", zip(digests), "ON CONFLICT DO NOTHING")

    def sent(self) -> set[str]:
        """The digests of the files in every request, as they were written."""
        return {digest for (digest,) in self._db.execute("SELECT digest FROM sent")}
