"""Plots made of block characters."""

import math
from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from isa_tui.app.formatting import text

_EIGHTHS = " ▏▎▍▌▋▊▉"
_RISING = " ▁▂▃▄▅▆▇█"


def bar(share: float, width: int) -> str:
    whole, part = divmod(round(8 * width * min(1, share)), 8)
    return ("█" * whole + _EIGHTHS[part] * bool(part)).ljust(width)


class Bars(Widget):
    """A labelled bar to a line. It grows with the bars, so put it in something that scrolls."""

    DEFAULT_CSS = "Bars { height: auto; }"

    def __init__(self, number_format: str, empty: str) -> None:
        super().__init__()
        self._format, self._empty = number_format, empty
        self._values: Sequence[tuple[str, float]] = []

    def show(self, values: Sequence[tuple[str, float]]) -> None:
        if values != self._values:
            self._values = values
            self.refresh(layout=True)

    def get_content_height(self, *_: object) -> int:
        return max(1, len(self._values))

    def render(self) -> Content:
        if not self._values:
            return text(self._empty, "$foreground-muted")
        names = [text(name) for name, _ in self._values]
        numbers = [format(value, self._format) for _, value in self._values]
        left = min(max(name.cell_length for name in names), self.size.width // 3)
        right, top = max(map(len, numbers)), max(value for _, value in self._values) or 1
        width = max(1, self.size.width - left - right - 2)
        return Content("\n").join(
            Content.assemble(
                name.truncate(left, ellipsis=True, pad=True),
                (f" {bar(value / top, width)} ", "$primary"),
                number.rjust(right),
            )
            for name, number, (_, value) in zip(names, numbers, self._values, strict=True)
        )


class Curve(Widget):
    """Values from left to right, as columns that rise from zero."""

    def __init__(self, empty: str, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        self._empty = empty
        self._values: Sequence[float] = []

    def show(self, values: Sequence[float]) -> None:
        if values != self._values:
            self._values = values
            self.border_subtitle = f"now {values[-1]:.2f}" if values else ""
            self.refresh()

    def render(self) -> Content:
        width, height = self.size
        if not self._values or not width:
            return text(self._empty, "$foreground-muted")
        values = self._values[:: -math.ceil(len(self._values) / width)][::-1]
        each, top = min(3, width // len(values)), max(values) or 1
        levels = [max(1, round(8 * height * value / top)) for value in values]
        rows = (
            "".join(_RISING[min(8, max(0, level - 8 * row))] * each for level in levels)
            for row in reversed(range(height))
        )
        return Content.styled("\n".join(rows), "$accent")
