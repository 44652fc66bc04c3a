"""The queries on the append-only log of decisions."""

import json
from typing import Any

import numpy as np

from exchange.boxes import Boxes
from isa_core.store.label_tables import boxes_of, table_of
from isa_core.store.records import Decision, Effect
from isa_core.store.round_tables import RoundTables

_BOXES = ("boxes", "beside", "before")


class DecisionTables(RoundTables):
    def add_decision(self, decision: Decision, effect: Effect) -> int:
        """Returns its number."""
        marks = {"after_answer": self.newest_answer(), "after_request": self.newest_request()}
        return self._append(json.dumps(_details(decision) | marks), None, effect)

    def undo_decision(self, number: int, effect: Effect) -> None:
        self._append(None, number, effect)

    def decision_log(self) -> list[tuple[Decision, bool]]:
        """Oldest first, each with whether it was undone."""
        undone = {number for (number,) in self._db.execute("SELECT undoes FROM decisions")}
        query = "SELECT id, details FROM decisions WHERE details IS NOT NULL ORDER BY id"
        rows, early = self._db.execute(query), self.early_requests()
        return [(_decision(json.loads(text), n, early), n in undone) for n, text in rows]

    def newest_decision(self) -> int:
        """An undoing counts too."""
        return self._value("SELECT coalesce(max(id), 0) FROM decisions")

    def newest_answer(self) -> int:
        return self._value("SELECT coalesce(max(id), 0) FROM answers")

    def annotation_version(self) -> int:
        """Grows with every answer or decision that changes the training set."""
        return self.newest_answer() + self._value("SELECT count(*) FROM decisions WHERE teaches")

    def resets(self) -> tuple[int, int]:
        """The first `annotation_version` that labels, and a model, may be of to be built on."""
        query = "SELECT coalesce(max(version), 0), coalesce(max(version * forgets), 0) FROM resets"
        return self._db.execute(query).fetchone()

    def _append(self, details: str | None, undoes: int | None, effect: Effect) -> int:
        insert = "INSERT INTO decisions (details, undoes, teaches) VALUES (?, ?, ?)"
        self._db.execute(insert, (details, undoes, effect is not None))
        if effect in ("relabel", "forget"):
            self._insert("resets", [(self.annotation_version(), effect == "forget")])
        return self.newest_decision()


def _details(decision: Decision) -> dict[str, Any]:
    details = {name: value for name, value in decision._asdict().items() if value}
    details |= {name: table_of(details[name]).tolist() for name in _BOXES if name in details}
    if decision.boxes.ignore.any() or decision.boxes.attributes.any():
        details["columns"] = {
            c: getattr(decision.boxes, c).tolist() for c in ("ignore", "attributes")
        }
    return details


def _decision(details: dict[str, Any], number: int, early_requests: int) -> Decision:
    columns = details.pop("columns", {})
    boxes = {name: boxes_of(np.array(details.pop(name))) for name in _BOXES if name in details}
    boxes["boxes"] = boxes.get("boxes", Boxes.of()).but(**columns)
    # Before format 7, a frame was requested once at most: after any `ask`, and before any `accept`.
    details.setdefault("after_request", 0 if details["kind"] == "ask" else early_requests)
    details.update(boxes, number=number)
    return Decision(**details)
