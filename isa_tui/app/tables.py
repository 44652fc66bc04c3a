"""A table that is refilled often, and keeps its cursor and its scroll position."""

from collections.abc import Sequence

from rich.text import Text
from textual.coordinate import Coordinate
from textual.widgets import DataTable


class LiveTable(DataTable[Text]):
    def __init__(self, *headings: str, id: str, cursor: bool = True) -> None:
        super().__init__(id=id, classes="panel", cursor_type="row", show_cursor=cursor)
        self._headings = headings
        self._shown: dict[str, Sequence[Text]] = {}

    def on_mount(self) -> None:
        self.add_columns(*self._headings)

    @property
    def chosen(self) -> str | None:
        """The key of the row under the cursor."""
        return list(self._shown)[self.cursor_row] if self._shown else None

    def show(self, rows: dict[str, Sequence[Text]]) -> None:
        if list(rows) != list(self._shown):
            chosen = self.chosen
            self.clear()
            for key, cells in rows.items():
                self.add_row(*cells, key=key)
            if chosen in rows:
                self.move_cursor(row=list(rows).index(chosen))
        else:
            for row, (key, cells) in enumerate(rows.items()):
                for column, (new, old) in enumerate(zip(cells, self._shown[key], strict=True)):
                    if new != old or new.style != old.style:
                        self.update_cell_at(Coordinate(row, column), new, update_width=True)
        self._shown = rows
