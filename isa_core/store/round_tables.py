"""The queries on rounds, and on the frames that people were shown."""

from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.database import Queries, frames_in
from isa_core.store.label_tables import split_boxes
from isa_core.store.records import FrameRequest, Scope

_BOX = "x1, y1, x2, y2, label, score, track"


class RoundTables(Queries):
    def round_rows(self) -> list[tuple[int, ...]]:
        """The number of each, and the last fields of its `Round`."""
        query = "SELECT number, classes, additions, published, handed_in, cut_short FROM rounds"
        return self._db.execute(f"{query} ORDER BY number").fetchall()

    def add_round(self, additions: int) -> int:
        insert = "INSERT INTO rounds (classes, additions) SELECT count(*), ? FROM classes"
        return self._db.execute(insert, [additions]).lastrowid or 0

    def mark_round(self, number: int, flag: Literal["published", "handed_in", "cut_short"]) -> None:
        self._db.execute(f"UPDATE rounds SET {flag} = 1 WHERE number = ? AND NOT {flag}", [number])

    def add_request(self, request: FrameRequest) -> FrameRequest:
        """Returns it with its number."""
        number, key, round_, *details, scope, boxes = request._replace(
            number=self.newest_request() + 1
        )
        self._insert("requests", [(number, *key, round_ or None, *details, scope.as_text())])
        columns = (*boxes.xyxy.T, boxes.label, boxes.score, boxes.track, boxes.ignore)
        rows = zip(
            *(c.tolist() for c in columns), [a or None for a in boxes.attributes], strict=True
        )
        self._insert("request_boxes", ((number, place, *row) for place, row in enumerate(rows)))
        return request._replace(number=number)

    def newest_request(self) -> int:
        return self._value("SELECT max(id) FROM requests") or self.early_requests()

    def early_requests(self) -> int:
        """How many are from before format 7. Their track ids were renumbered in every round."""
        return self._value("SELECT coalesce(max(rowid), 0) FROM asked")

    def highest_requested_id(self) -> int:
        return self._value("SELECT max(0, coalesce(max(track), 0)) FROM request_boxes")

    def requests(self, frames: Collection[FrameKey] | None = None) -> dict[int, FrameRequest]:
        """By number, oldest first: of these frames, or of all."""
        where, given = frames_in(frames)
        query = (
            "SELECT asked.rowid, clip, position, round, annotator, reason, 0, 0, NULL, classes "
            f"FROM asked JOIN rounds ON number = round WHERE {where} "
            f"UNION ALL SELECT * FROM requests WHERE {where} ORDER BY 1"
        )
        boxes, nothing, found = self._request_boxes(frames), Boxes.of(), {}
        for number, clip, position, round_, *details, scope in self._db.execute(query, given):
            own = Scope.parse(scope), boxes.get(number, nothing)
            found[number] = FrameRequest._make(
                (number, FrameKey(clip, position), round_ or 0, *details, *own)
            )
        return found

    def add_sent(self, digests: Iterable[str]) -> None:
        self._insert("sent", zip(digests), "ON CONFLICT DO NOTHING")

    def sent(self) -> set[str]:
        """The digests of the files in every request, as they were written."""
        return {digest for (digest,) in self._db.execute("SELECT digest FROM sent")}

    def _request_boxes(self, frames: Collection[FrameKey] | None) -> dict[int, Boxes]:
        where, given = frames_in(frames)
        early = f"FROM asked JOIN proposals USING (clip, position) WHERE {where}"
        later = f"FROM requests JOIN request_boxes ON request = id WHERE {where}"
        queries = (
            f"SELECT {_BOX}, 0, asked.rowid {early} ORDER BY asked.rowid, proposals.rowid",
            f"SELECT {_BOX}, is_ignore, id {later} ORDER BY id, place",
        )
        table = np.vstack([self._array(query, given) for query in queries])
        boxes = Boxes.of(table[:, :4], *table[:, 4:7].T).but(ignore=table[:, 7])
        numbers, counts = np.unique(table[:, 8].astype(int), return_counts=True)
        found = dict(zip(numbers.tolist(), split_boxes(boxes, counts), strict=True))
        described = f"SELECT id, place, attributes {later} AND attributes IS NOT NULL"
        for number, place, text in self._db.execute(described, given):
            found[number].attributes[place] = text
        return found
