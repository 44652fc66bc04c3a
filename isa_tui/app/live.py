"""Widgets that are refilled often. Only what changed is drawn, so an idle app sends nothing."""

from collections.abc import Sequence

from rich.text import Text
from textual.content import Content
from textual.coordinate import Coordinate
from textual.widgets import DataTable, Static


class LiveTable(DataTable[Text]):
    def __init__(self, *headings: str, id: str, cursor: bool = True) -> None:
        super().__init__(id=id, classes="panel", cursor_type="row", show_cursor=cursor)
        self._headings = headings
        self._shown: dict[str, Sequence[Text]] = {}

    @property
    def chosen(self) -> str | None:
        """The key of the row under the cursor."""
        return list(self._shown)[self.cursor_row] if self._shown else None

    def show(self, rows: dict[str, Sequence[Text]]) -> None:
        # Left to itself, the table may paint new rows at the old widths, and keep that.
        columns = zip(map(Text, self._headings), *rows.values(), strict=True)
        widths = [max(cell.cell_len for cell in column) for column in columns]
        if list(rows) != list(self._shown) or widths != [c.width for c in self.ordered_columns]:
            chosen = self.chosen
            self.clear(columns=True)
            for heading, width in zip(self._headings, widths, strict=True):
                self.add_column(heading, width=width)
            for key, cells in rows.items():
                self.add_row(*cells, key=key)
            if chosen in rows:
                self.move_cursor(row=list(rows).index(chosen))
        else:
            for row, (key, cells) in enumerate(rows.items()):
                for column, (new, old) in enumerate(zip(cells, self._shown[key], strict=True)):
                    if new != old or new.style != old.style:
                        self.update_cell_at(Coordinate(row, column), new)
        self._shown = rows


class LiveText(Static):
    def show(self, content: Content, layout: bool = True) -> None:
        if not isinstance(self.content, Content) or not content.is_same(self.content):
            self.update(content, layout=layout)
