"""The queries on rounds and on people's work, within one transaction."""

import json
import sqlite3
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.media.clip import Clip, FrameKey
from isa_core.store.footage_tables import FootageTables
from isa_core.store.label_tables import LabelTables, boxes_of, table_of
from isa_core.store.records import (
    Alias,
    Answer,
    Classes,
    Decision,
    FrameAnnotations,
    Marks,
    Problem,
    Relations,
    Return,
    Round,
    Sender,
    Skipped,
)

T = TypeVar("T")

_BOX = "x1, y1, x2, y2, label, score, track, position"
_DECIDED_BOXES = ("boxes", "beside")
_MARKS_COUNT = 7
_RETURN = "sent_as, digest, copy, overrules, role"


class Tables:
    def __init__(self, db: sqlite3.Connection, memory: dict[object, Any] | None = None) -> None:
        """`memory` lasts from one transaction to the next."""
        self._db, self._memory = db, {} if memory is None else memory
        self.footage, self.labels = FootageTables(db), LabelTables(db)

    # What the session is about

    def begin_session(self, classes: Sequence[str], clips: Sequence[Clip], root: Path) -> None:
        self._db.execute("INSERT INTO session (id) VALUES (?)", [uuid.uuid4().hex])
        self._db.executemany("INSERT INTO classes VALUES (?, ?)", enumerate(classes))
        self.footage.insert(clips, root)

    def session_id(self) -> str:
        return self._value("SELECT id FROM session")

    def classes(self) -> Classes:
        aliases = self._db.execute("SELECT name, label, former FROM aliases ORDER BY rowid")
        names = self._column("SELECT name FROM classes ORDER BY number")
        return Classes(names, list(map(Alias._make, aliases)))

    def replace_classes(self, classes: Classes) -> None:
        """A class keeps its number for ever, so the names may only change or grow."""
        self._db.execute("DELETE FROM aliases")
        self._db.executemany("REPLACE INTO classes VALUES (?, ?)", enumerate(classes.names))
        self._db.executemany("INSERT INTO aliases VALUES (?, ?, ?)", classes.aliases)

    # Rounds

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
            self._db.execute("INSERT INTO asked VALUES (?, ?, ?, ?, ?)", row)
            self._db.executemany(
                f"INSERT INTO proposals (clip, {_BOX}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((key.clip, *box) for box in table_of(boxes.but(frame=key.position)).tolist()),
            )

    def mark_round(self, number: int, flag: Literal["published", "handed_in", "cut_short"]) -> None:
        self._db.execute(f"UPDATE rounds SET {flag} = 1 WHERE number = ? AND NOT {flag}", [number])

    def proposals(self) -> dict[FrameKey, Boxes]:
        """For every frame that was asked for."""
        asked = self._db.execute("SELECT clip, position FROM asked")
        found = dict.fromkeys(map(FrameKey._make, asked), Boxes.of())
        rows = self._db.execute(
            f"SELECT clip, {_BOX} FROM proposals ORDER BY clip, position, rowid"
        )
        table = _numbers(rows)
        parts = _split(boxes_of(table[:, 1:]), table[:, [0, -1]])
        return found | {FrameKey(*key): boxes for key, boxes in parts}

    def proposed(self, key: FrameKey) -> Boxes | None:
        """None for a frame that was never asked for."""
        where = "WHERE clip = ? AND position = ?"
        if not self._db.execute(f"SELECT 1 FROM asked {where}", key).fetchone():
            return None
        rows = self._db.execute(f"SELECT {_BOX} FROM proposals {where} ORDER BY rowid", key)
        return boxes_of(_numbers(rows))

    def add_sent(self, digests: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO sent VALUES (?)", zip(digests))

    def sent(self) -> set[str]:
        """The digests of the files in every request, as they were written."""
        return set(self._column("SELECT digest FROM sent"))

    # People's answers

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
        mark: Callable[[Boxes, Boxes], Marks],
        relations: Relations,
        skipped: Skipped,
    ) -> None:
        insert = f"INSERT INTO returns ({_RETURN}) VALUES (?, ?, ?, ?, ?)"
        return_id = self._db.execute(insert, file).lastrowid
        for said, boxes in annotations.items():
            key, annotator = said
            proposed = self.proposed(key)
            marks = [None] * _MARKS_COUNT if proposed is None else mark(proposed, boxes)
            answer = self._db.execute(
                "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (return_id, *key, annotator, *marks),
            ).lastrowid
            columns = *boxes.xyxy.T, boxes.label, boxes.ignore, boxes.track
            self._db.executemany(
                "INSERT INTO human_boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                ((answer, *row) for row in zip(*(c.tolist() for c in columns), strict=True)),
            )
            for table, rows in (("relations", relations.get(said)), ("skipped", skipped.get(said))):
                self._db.executemany(
                    f"INSERT INTO {table} VALUES (?, ?, ?)",
                    ((answer, *row) for row in (rows or {}).items()),
                )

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

        def details(table: str) -> sqlite3.Cursor:
            within = f"answer IN (SELECT answers.id FROM {joined})"
            return self._db.execute(
                f"SELECT * FROM {table} WHERE {within} ORDER BY 1, rowid", given
            )

        table, nothing = _numbers(details("human_boxes")), Boxes.of()
        every = Boxes.of(table[:, 1:5], table[:, 5], 1, table[:, 7], 0, table[:, 6])
        boxes = {answer: own for (answer,), own in _split(every, table[:, :1])}
        relations, skipped = _by_answer(details("relations")), _by_answer(details("skipped"))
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

    # Decisions

    def add_decision(self, decision: Decision, teaches: bool) -> None:
        details = decision._asdict() | {
            key: table_of(getattr(decision, key)).tolist() for key in _DECIDED_BOXES
        }
        insert = "INSERT INTO decisions (details, teaches) VALUES (?, ?)"
        self._db.execute(insert, (json.dumps(details), teaches))

    def undo_decision(self, number: int, teaches: bool) -> None:
        self._db.execute("INSERT INTO decisions (undoes, teaches) VALUES (?, ?)", (number, teaches))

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
        """Grows with all of people's work that the engine must learn from."""
        return self.newest_answer() + self._value("SELECT count(*) FROM decisions WHERE teaches")

    def history(self) -> tuple[int, ...]:
        """Differs whenever the answers, the decisions or the proposals do."""
        counts = (self._value(f"SELECT count(*) FROM {table}") for table in ("decisions", "rounds"))
        return self.newest_answer(), *counts

    def version(self) -> tuple[object, ...]:
        """Differs whenever the labels, their track ids or the frames asked for may differ."""
        return (
            self.labels.version(),
            self.footage.additions(),
            *self.history(),
            *self.classes().names,
        )

    def remembered(self, read: Callable[["Tables"], T]) -> T:
        """What `read` makes of the `history`. It is read again only once that has changed."""
        if self._db.total_changes:  # they may yet be rolled back
            return read(self)
        history, known = self.history(), self._memory.get(read)
        if not known or known[0] != history:
            known = self._memory[read] = history, read(self)
        return known[1]

    # Messages

    def problems(self) -> list[Problem]:
        return list(map(Problem._make, self._db.execute("SELECT * FROM problems ORDER BY rowid")))

    def replace_problems(self, problems: list[Problem]) -> None:
        self._db.execute("DELETE FROM problems")
        self._db.executemany("INSERT INTO problems VALUES (?, ?, ?, ?, ?, ?)", problems)

    def log(self, message: str) -> None:
        self._db.execute("INSERT INTO events (message) VALUES (?)", [message])

    def events(self, most: int) -> list[tuple[str, str]]:
        """The newest, oldest first, each with its time in UTC."""
        query = "SELECT at, message FROM events ORDER BY rowid DESC LIMIT ?"
        return self._db.execute(query, [most]).fetchall()[::-1]

    def _value(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]

    def _column(self, query: str) -> list[Any]:
        return [value for (value,) in self._db.execute(query)]

    def _returns(self, column: Literal["sent_as", "digest"], value: str) -> list[Return]:
        query = f"SELECT {_RETURN} FROM returns WHERE {column} = ? ORDER BY id"
        return list(map(Return._make, self._db.execute(query, [value])))


def _numbers(rows: sqlite3.Cursor) -> Array:
    return np.fromiter(chain.from_iterable(rows), float).reshape(-1, len(rows.description))


def _by_answer(rows: sqlite3.Cursor) -> dict[int, dict[Any, Any]]:
    found: dict[int, dict[Any, Any]] = {}
    for answer, key, value in rows:
        found.setdefault(answer, {})[key] = value
    return found


def _split(boxes: Boxes, owners: Array) -> Iterator[tuple[list[int], Boxes]]:
    """`owners` has a row for each box, and equal ones follow each other."""
    starts = np.flatnonzero(np.diff(owners, axis=0, prepend=-1).any(axis=1)).tolist()
    return (
        (owners[a].astype(int).tolist(), boxes[a:b]) for a, b in pairwise([*starts, len(boxes)])
    )
