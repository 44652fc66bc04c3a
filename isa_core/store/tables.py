"""Every query, within one transaction."""

import sqlite3
import uuid
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.store.records import Answer, Return, Round

_BOX = "x1, y1, x2, y2, label, score, track, position"


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    # What the session is about

    def begin_session(self, classes: Sequence[str], clips: Sequence[Clip]) -> None:
        self._db.execute("INSERT INTO session (id) VALUES (?)", [uuid.uuid4().hex])
        self._db.executemany("INSERT INTO classes VALUES (?, ?)", enumerate(classes))
        for clip in clips:
            row = clip.number, clip.source, clip.slug, str(clip.path), clip.kind, clip.fingerprint
            self._db.execute("INSERT INTO clips VALUES (?, ?, ?, ?, ?, ?)", row)
            self._db.executemany(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)",
                ((clip.number, position, *frame) for position, frame in enumerate(clip.frames)),
            )

    def session_id(self) -> str:
        return self._value("SELECT id FROM session")

    def classes(self) -> list[str]:
        return self._column("SELECT name FROM classes ORDER BY number")

    def clips(self) -> list[Clip]:
        clips = []
        query = (
            "SELECT width, height, file, fingerprint FROM frames WHERE clip = ? ORDER BY position"
        )
        for number, source, slug, path, kind, fingerprint in self._db.execute(
            "SELECT number, source, slug, path, kind, fingerprint FROM clips ORDER BY number"
        ):
            frames = tuple(map(Frame._make, self._db.execute(query, [number])))
            clips.append(Clip(number, source, slug, Path(path), kind, frames, fingerprint))
        return clips

    # Rounds

    def rounds(self) -> list[Round]:
        frames: dict[int, list[FrameKey]] = {}
        for number, *key in self._db.execute(
            "SELECT round, clip, position FROM asked ORDER BY 2, 3"
        ):
            frames.setdefault(number, []).append(FrameKey(*key))
        query = "SELECT number, published, handed_in, cut_short FROM rounds ORDER BY number"
        return [Round(n, frames[n], *map(bool, flags)) for n, *flags in self._db.execute(query)]

    def add_round(self, proposals: Mapping[FrameKey, Boxes]) -> None:
        number = self._db.execute("INSERT INTO rounds DEFAULT VALUES").lastrowid
        for key, boxes in proposals.items():
            self._db.execute("INSERT INTO asked VALUES (?, ?, ?)", (*key, number))
            self._add_boxes("proposals", key.clip, boxes.but(frame=key.position))

    def mark_round(self, number: int, flag: Literal["published", "handed_in", "cut_short"]) -> None:
        self._db.execute(f"UPDATE rounds SET {flag} = 1 WHERE number = ? AND NOT {flag}", [number])

    def proposals(self) -> dict[FrameKey, Boxes]:
        """For every frame that was asked for."""
        asked = self._db.execute("SELECT clip, position FROM asked")
        found = dict.fromkeys(map(FrameKey._make, asked), Boxes.of())
        rows = self._db.execute(
            f"SELECT clip, {_BOX} FROM proposals ORDER BY clip, position, rowid"
        )
        for key, group in groupby(rows, lambda row: FrameKey(row[0], row[-1])):
            found[key] = _boxes(row[1:] for row in group)
        return found

    # People's answers

    def returns(self) -> list[Return]:
        query = "SELECT sent_as, digest, copy, overrules FROM returns ORDER BY id"
        return [Return(*row) for row in self._db.execute(query)]

    def add_return(self, file: Return, frames: Mapping[FrameKey, Boxes]) -> None:
        insert = "INSERT INTO returns (sent_as, digest, copy, overrules) VALUES (?, ?, ?, ?)"
        return_id = self._db.execute(insert, file).lastrowid
        for key, boxes in frames.items():
            answer = self._db.execute(
                "INSERT INTO answers (return_id, clip, position) VALUES (?, ?, ?)",
                (return_id, *key),
            ).lastrowid
            columns = *boxes.xyxy.T.tolist(), boxes.label.tolist(), boxes.ignore.tolist()
            self._db.executemany(
                "INSERT INTO human_boxes VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((answer, *row) for row in zip(*columns, strict=True)),
            )

    def answers(self) -> dict[FrameKey, list[Answer]]:
        """Each frame's whole history, oldest first."""
        boxes = {}
        rows = self._db.execute("SELECT * FROM human_boxes ORDER BY answer, rowid")
        for answer, group in groupby(rows, lambda row: row[0]):
            table = np.array(list(group))
            boxes[answer] = Boxes.of(table[:, 1:5], table[:, 5], ignore=table[:, 6])
        history: dict[FrameKey, list[Answer]] = {}
        for answer, clip, position, *file in self._db.execute(
            "SELECT answers.id, clip, position, sent_as, digest, copy, overrules "
            "FROM answers JOIN returns ON returns.id = return_id ORDER BY answers.id"
        ):
            entry = Answer(boxes[answer] if answer in boxes else Boxes.of(), Return(*file))
            history.setdefault(FrameKey(clip, position), []).append(entry)
        return history

    def newest_answer(self) -> int:
        return self._value("SELECT coalesce(max(id), 0) FROM answers")

    # The model's labels

    def learnt_up_to(self) -> int | None:
        return self._value("SELECT learnt_up_to FROM session")

    def head(self) -> str | None:
        return self._value("SELECT head FROM session")

    def labels(self, clip: int) -> Boxes:
        query = f"SELECT {_BOX} FROM model_boxes WHERE clip = ? ORDER BY rowid"
        return _boxes(self._db.execute(query, [clip]))

    def replace_labels(self, labels: Sequence[Boxes], learnt_up_to: int, head: str | None) -> None:
        self._db.execute("DELETE FROM model_boxes")
        for clip, boxes in enumerate(labels):
            self._add_boxes("model_boxes", clip, boxes)
        self._db.execute("UPDATE session SET learnt_up_to = ?, head = ?", (learnt_up_to, head))

    # Messages

    def problems(self) -> list[str]:
        return self._column("SELECT message FROM problems ORDER BY rowid")

    def replace_problems(self, messages: list[str]) -> None:
        self._db.execute("DELETE FROM problems")
        self._db.executemany("INSERT INTO problems VALUES (?)", zip(messages))

    def log(self, message: str) -> None:
        self._db.execute("INSERT INTO events (message) VALUES (?)", [message])

    def _value(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]

    def _column(self, query: str) -> list[Any]:
        return [value for (value,) in self._db.execute(query)]

    def _add_boxes(
        self, table: Literal["proposals", "model_boxes"], clip: int, boxes: Boxes
    ) -> None:
        columns = (*boxes.xyxy.T, boxes.label, boxes.score, boxes.track, boxes.frame)
        self._db.executemany(
            f"INSERT INTO {table} (clip, {_BOX}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((clip, *row) for row in zip(*(column.tolist() for column in columns), strict=True)),
        )


def _boxes(rows: Iterable[Sequence[float]]) -> Boxes:
    table = np.array(list(rows)).reshape(-1, 8)
    return Boxes.of(table[:, :4], *table[:, 4:].T)
