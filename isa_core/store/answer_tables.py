"""The queries on people's work: ingested files, their answers, held files and decisions."""

import json
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.edit_counts import marks_for
from isa_core.store.label_tables import boxes_of, split_boxes, table_of
from isa_core.store.records import (
    Answer,
    Decision,
    FrameAnnotations,
    Relations,
    Return,
    Sender,
    Skipped,
)
from isa_core.store.round_tables import RoundTables

_DECIDED_BOXES = ("boxes", "beside")
_MARKS_COUNT = 7
_RETURN = "sent_as, digest, copy, overrules, role"


class AnswerTables(RoundTables):
    def returns(self) -> list[Return]:
        return list(map(Return._make, self._db.execute(f"SELECT {_RETURN} FROM returns")))

    def versions(self, sent_as: str) -> list[Return]:
        """Oldest first."""
        return self._returns("sent_as", sent_as)

    def copies(self, digest: str) -> list[Return]:
        return self._returns("digest", digest)

    def add_return(
        self, file: Return, annotations: FrameAnnotations, relations: Relations, skipped: Skipped
    ) -> None:
        insert = f"INSERT INTO returns ({_RETURN}) VALUES (?, ?, ?, ?, ?)"
        return_id = self._db.execute(insert, file).lastrowid
        for entry, boxes in annotations.items():
            key, annotator = entry
            proposed = self.proposed(key)
            marks = [None] * _MARKS_COUNT if proposed is None else marks_for(proposed, boxes)
            answer = self.newest_answer() + 1
            self._insert("answers", [(answer, return_id, *key, annotator, *marks)])
            columns = (c.tolist() for c in (*boxes.xyxy.T, boxes.label, boxes.ignore, boxes.track))
            self._insert("human_boxes", ((answer, *row) for row in zip(*columns, strict=True)))
            self._insert("relations", ((answer, *row) for row in relations.get(entry, {}).items()))
            self._insert("skipped", ((answer, *row) for row in skipped.get(entry, {}).items()))

    def answers(
        self,
        sent_as: str | None = None,
        proposals: bool = False,
        frames: Collection[FrameKey] | None = None,
    ) -> dict[FrameKey, list[Answer]]:
        """Each frame's history, oldest first: of one file or of all, on these frames or on all,
        and either people's answers or the boxes that were imported as `proposals`."""
        chosen = f"role {'=' if proposals else '!='} 'proposals'"
        chosen += " AND sent_as = :name" if sent_as is not None else ""
        if frames is not None:
            chosen += " AND clip << 32 | position IN (SELECT value FROM json_each(:frames))"
        given = {"name": sent_as, "frames": json.dumps([c << 32 | p for c, p in frames or ()])}
        joined = f"answers JOIN returns ON returns.id = return_id WHERE {chosen}"
        within = f"WHERE answer IN (SELECT answers.id FROM {joined})"
        boxes, nothing = self._boxes(within, given), Boxes.of()
        relations, skipped = (self._pairs(t, within, given) for t in ("relations", "skipped"))
        history: dict[FrameKey, list[Answer]] = {}
        files: dict[int, Return] = {}
        query = f"SELECT answers.*, {_RETURN} FROM {joined} ORDER BY answers.id"
        for number, return_id, clip, position, annotator, *rest in self._db.execute(query, given):
            marks = None if rest[0] is None else tuple(rest[:_MARKS_COUNT])
            file = files.get(return_id) or files.setdefault(return_id, Return(*rest[_MARKS_COUNT:]))
            notes = relations.get(number, {}), skipped.get(number, {})
            answer = Answer(boxes.get(number, nothing), file, annotator, number, marks, *notes)
            history.setdefault(FrameKey(clip, position), []).append(answer)
        return history

    def was_revised(self, digest: str) -> bool:
        """Whether a later file under another name has taken the place of one with this content."""
        query = (
            "SELECT 1 FROM relations JOIN answers ON answers.id = earlier JOIN returns "
            "ON returns.id = return_id WHERE digest = ? AND relation = 'replaces'"
        )
        return bool(self._db.execute(query, [digest]).fetchone())

    def answered(self) -> set[FrameKey]:
        accepted = {FrameKey(d.clip, d.position) for d in self.decisions() if d.kind == "accept"}
        query = (
            "SELECT clip, position FROM answers JOIN returns ON returns.id = return_id "
            "WHERE role != 'proposals'"
        )
        return accepted.union(map(FrameKey._make, self._db.execute(query)))

    def held(self) -> dict[str, Sender]:
        """By the name of the copy, oldest first."""
        rows = self._db.execute("SELECT * FROM held ORDER BY rowid")
        return {copy: Sender(*sender) for copy, *sender in rows}

    def hold(self, copy: str, sender: Sender) -> None:
        self._db.execute("INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?)", (copy, *sender))

    def release(self, copy: str) -> None:
        self._db.execute("DELETE FROM held WHERE copy = ?", [copy])

    def newest_answer(self) -> int:
        return self._value("SELECT coalesce(max(id), 0) FROM answers")

    def add_decision(self, decision: Decision, changes_training_set: bool) -> None:
        details = decision._asdict() | {
            key: table_of(getattr(decision, key)).tolist() for key in _DECIDED_BOXES
        }
        insert = "INSERT INTO decisions (details, teaches) VALUES (?, ?)"
        self._db.execute(insert, (json.dumps(details), changes_training_set))

    def undo_decision(self, number: int, changes_training_set: bool) -> None:
        self._db.execute(
            "INSERT INTO decisions (undoes, teaches) VALUES (?, ?)", (number, changes_training_set)
        )

    def decisions(self) -> list[Decision]:
        """Those that were not undone, oldest first."""
        found = []
        for number, text in self._db.execute(
            "SELECT id, details FROM decisions WHERE details IS NOT NULL AND id NOT IN "
            "(SELECT undoes FROM decisions WHERE undoes IS NOT NULL) ORDER BY id"
        ):
            details = json.loads(text)
            boxes = {key: boxes_of(np.array(details.get(key, []))) for key in _DECIDED_BOXES}
            found.append(Decision(**details | boxes | {"number": number}))
        return found

    def annotation_version(self) -> int:
        """Grows with every answer or decision that changes the training set."""
        return self.newest_answer() + self._value("SELECT count(*) FROM decisions WHERE teaches")

    def _boxes(self, where: str, given: dict[str, Any]) -> dict[int, Boxes]:
        """By answer."""
        columns, rows = "x1, y1, x2, y2, 2 * label + is_ignore, track", f"FROM human_boxes {where}"
        table = self._array(f"SELECT {columns} {rows} ORDER BY answer, rowid", given)
        groups = self._array(f"SELECT answer, count(*) {rows} GROUP BY 1 ORDER BY 1", given)
        (answers, counts), kinds = groups.astype(int).T, table[:, 4].astype(int)
        boxes = Boxes.of(table[:, :4], kinds >> 1, track=table[:, 5], ignore=kinds & 1)
        return dict(zip(answers.tolist(), split_boxes(boxes, counts), strict=True))

    def _pairs(self, table: str, where: str, given: dict[str, Any]) -> dict[int, dict[Any, Any]]:
        """A table of keys and values, by answer."""
        found: dict[int, dict[Any, Any]] = {}
        query = f"SELECT * FROM {table} {where} ORDER BY 1, rowid"
        for answer, key, value in self._db.execute(query, given):
            found.setdefault(answer, {})[key] = value
        return found

    def _returns(self, column: Literal["sent_as", "digest"], value: str) -> list[Return]:
        query = f"SELECT {_RETURN} FROM returns WHERE {column} = ? ORDER BY id"
        return list(map(Return._make, self._db.execute(query, [value])))
