"""The queries on people's work: ingested files, their answers, and held files."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.database import frames_in
from isa_core.store.decision_tables import DecisionTables
from isa_core.store.edit_counts import marks_for
from isa_core.store.label_tables import split_boxes
from isa_core.store.records import (
    Answer,
    AnswerContext,
    FrameAnnotations,
    Relations,
    Return,
    Scope,
    Sender,
    Skipped,
)

_MARKS_COUNT = 7
_RETURN = "sent_as, digest, copy, overrules, role"


class AnswerTables(DecisionTables):
    def returns(self) -> list[Return]:
        return list(map(Return._make, self._db.execute(f"SELECT {_RETURN} FROM returns")))

    def versions(self, sent_as: str) -> list[Return]:
        """Oldest first."""
        return self._returns("sent_as", sent_as)

    def copies(self, digest: str) -> list[Return]:
        return self._returns("digest", digest)

    def add_return(
        self,
        file: Return,
        annotations: FrameAnnotations,
        contexts: Mapping[FrameKey, AnswerContext],
        relations: Relations,
        skipped: Skipped,
    ) -> None:
        insert = f"INSERT INTO returns ({_RETURN}) VALUES (?, ?, ?, ?, ?)"
        return_id = self._db.execute(insert, file).lastrowid
        for entry, boxes in annotations.items():
            key, annotator = entry
            request, scope = contexts[key]
            if request and not request.number:
                request = self.add_request(request)
            marks = marks_for(request.boxes, boxes) if request else [None] * _MARKS_COUNT
            answer = self.newest_answer() + 1
            self._insert("answers", [(answer, return_id, *key, annotator, *marks)])
            columns = (c.tolist() for c in (*boxes.xyxy.T, boxes.label, boxes.ignore, boxes.track))
            self._insert("human_boxes", ((answer, *row) for row in zip(*columns, strict=True)))
            self._insert("answer_contexts", [(answer, request and request.number, scope.as_text())])
            self._insert("attributes", ((answer, *a) for a in enumerate(boxes.attributes) if a[1]))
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
        on_frames, given = frames_in(frames)
        given["name"] = sent_as
        joined, chosen = (
            "answers JOIN returns ON returns.id = return_id",
            f"{chosen} AND {on_frames}",
        )
        within = f"WHERE answer IN (SELECT answers.id FROM {joined} WHERE {chosen})"
        boxes, nothing = self._boxes(within, given), Boxes.of()
        relations, skipped = (self._pairs(t, within, given) for t in ("relations", "skipped"))
        history: dict[FrameKey, list[Answer]] = {}
        files: dict[int, Return] = {}
        query = (  # before format 7, a frame had one request at most
            f"SELECT scope, iif(scope IS NULL, asked.rowid, request), answers.*, {_RETURN} "
            f"FROM {joined} LEFT JOIN answer_contexts ON answer = answers.id "
            f"LEFT JOIN asked USING (clip, position) WHERE {chosen} ORDER BY answers.id"
        )
        for scope, request, number, source, clip, at, annotator, *rest in self._db.execute(
            query, given
        ):
            marks = None if rest[0] is None else tuple(rest[:_MARKS_COUNT])
            file = files.get(source) or files.setdefault(source, Return(*rest[_MARKS_COUNT:]))
            notes = marks, relations.get(number, {}), skipped.get(number, {})
            context = request or 0, Scope.parse(scope) if scope else None
            answer = Answer(boxes.get(number, nothing), file, annotator, number, *notes, *context)
            history.setdefault(FrameKey(clip, at), []).append(answer)
        return history

    def answers_in(self, digest: str) -> dict[int, FrameKey]:
        """By number, those that came in a file with this content."""
        query = (
            "SELECT answers.id, clip, position FROM answers JOIN returns ON returns.id = return_id"
        )
        rows = self._db.execute(f"{query} WHERE digest = ?", [digest])
        return {number: FrameKey(clip, position) for number, clip, position in rows}

    def classes_drawn(self, round_: int, annotator: str | None) -> set[int]:
        """In the answers to one folder of a round."""
        query = (
            "SELECT DISTINCT label FROM requests JOIN answer_contexts ON request = id "
            "JOIN human_boxes USING (answer) WHERE round = ? AND annotator IS ? AND NOT is_ignore"
        )
        return {label for (label,) in self._db.execute(query, [round_, annotator])}

    def has_imported_proposals(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM returns WHERE role = 'proposals'").fetchone())

    def was_revised(self, digest: str) -> bool:
        """Whether a later file under another name has taken the place of one with this content."""
        query = (
            "SELECT 1 FROM relations JOIN answers ON answers.id = earlier JOIN returns "
            "ON returns.id = return_id WHERE digest = ? AND relation = 'replaces'"
        )
        return bool(self._db.execute(query, [digest]).fetchone())

    def held(self) -> dict[str, Sender]:
        """By the name of the copy, oldest first."""
        rows = self._db.execute("SELECT * FROM held ORDER BY rowid")
        return {copy: Sender(*sender) for copy, *sender in rows}

    def hold(self, copy: str, sender: Sender) -> None:
        self._db.execute("INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?)", (copy, *sender))

    def release(self, copy: str) -> None:
        self._db.execute("DELETE FROM held WHERE copy = ?", [copy])

    def _boxes(self, where: str, given: dict[str, Any]) -> dict[int, Boxes]:
        """By answer."""
        columns, rows = "x1, y1, x2, y2, 2 * label + is_ignore, track", f"FROM human_boxes {where}"
        table = self._array(f"SELECT {columns} {rows} ORDER BY answer, rowid", given)
        groups = self._array(f"SELECT answer, count(*) {rows} GROUP BY 1 ORDER BY 1", given)
        (answers, counts), kinds = groups.astype(int).T, table[:, 4].astype(int)
        boxes = Boxes.of(table[:, :4], kinds >> 1, track=table[:, 5], ignore=kinds & 1)
        found = dict(zip(answers.tolist(), split_boxes(boxes, counts), strict=True))
        for answer, place, text in self._db.execute(f"SELECT * FROM attributes {where}", given):
            found[answer].attributes[place] = text
        return found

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
