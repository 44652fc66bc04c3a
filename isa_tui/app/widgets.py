"""Shared widgets. They redraw only what changed, so an idle app sends nothing over SSH."""

from collections.abc import Sequence

from rich.text import Text
from textual.content import Content
from textual.coordinate import Coordinate
from textual.widget import Widget
from textual.widgets import DataTable, Static


class LiveTable(DataTable[Text]):
    def __init__(self, *headings: str, id: str, cursor: bool = True) -> None:
        super().__init__(id=id, classes="panel", cursor_type="row", show_cursor=cursor)
        self._headings = headings
        self._shown: dict[str, Sequence[Text]] = {}

    @property
    def selected(self) -> str | None:
        """The key of the row under the cursor."""
        return list(self._shown)[self.cursor_row] if self._shown else None

    def show(self, rows: dict[str, Sequence[Text]]) -> None:
        # Left to itself, the table may render_frame new rows at the old widths, and keep that.
        columns = zip(map(Text, self._headings), *rows.values(), strict=True)
        widths = [max(cell.cell_len for cell in column) for column in columns]
        if list(rows) != list(self._shown) or widths != [c.width for c in self.ordered_columns]:
            selected = self.selected
            self.clear(columns=True)
            for heading, width in zip(self._headings, widths, strict=True):
                self.add_column(heading, width=width)
            for key, cells in rows.items():
                self.add_row(*cells, key=key)
            if selected in rows:
                self.move_cursor(row=list(rows).index(selected))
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


class KeyBar(Widget):
    """As many keys as fit, the page's own first. Textual's footer cuts keys off, and is slow."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        line, named = Content(), set()
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.description not in named:
                named.add(binding.description)
                key = self.app.get_key_display(binding)
                longer = Content.assemble(
                    line, " ", (key, "bold $text-accent"), " ", binding.description
                )
                if longer.cell_length > self.size.width:
                    break
                line = longer + " " * self.screen.has_class("-wide")
        return line
