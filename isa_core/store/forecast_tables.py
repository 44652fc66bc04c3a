"""The queries on the errors that the engine expects. People's work does not depend on them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey
from isa_core.store.database import Queries


class ForecastTables(Queries):
    def by_round(self) -> dict[int, tuple[int, dict[str, Any]]]:
        """After each round that has one: the session's revision then, and the forecast's fields."""
        rows = self._db.execute("SELECT round, revision, forecast FROM forecasts")
        return {number: (revision, json.loads(text)) for number, revision, text in rows}

    def put(self, round_: int, revision: int, fields: Mapping[str, Any] | None) -> None:
        self._db.execute("DELETE FROM forecasts WHERE round = ?", [round_])
        self._insert("forecasts", [(round_, revision, json.dumps(fields))] if fields else [])

    def risks(self) -> dict[FrameKey, tuple[int, Array]]:
        """For frames that were asked for: the frames reviewed by then, and (classes,) the sums of
        the proposals' risks."""
        rows = self._db.execute("SELECT clip, position, reviews, risks FROM risks")
        return {FrameKey(*key): (n, np.frombuffer(risks, "<f8")) for *key, n, risks in rows}

    def add_risks(self, risks: Mapping[FrameKey, Array], reviews: int) -> None:
        rows = [(*key, reviews, own.astype("<f8").tobytes()) for key, own in risks.items()]
        self._db.executemany("REPLACE INTO risks VALUES (?, ?, ?, ?)", rows)

    def suspects(self) -> dict[FrameKey, tuple[int, int, int]]:
        """For each, the answer that was checked, and its missing and wrong boxes."""
        query = "SELECT clip, position, answer, missing, wrong FROM checks WHERE missing OR wrong"
        return {FrameKey(c, at): tuple(rest) for c, at, *rest in self._db.execute(query)}

    def checked_version(self) -> int:
        """The `annotation_version` at which reviewed frames were last checked."""
        return self._value("SELECT coalesce(max(version), 0) FROM checks")

    def put_checks(self, found: Mapping[FrameKey, tuple[int, int, int]], version: int) -> None:
        rows = [(*key, answer, version, *errors) for key, (answer, *errors) in found.items()]
        self._db.executemany("REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?)", rows)
