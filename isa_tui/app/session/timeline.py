"""One clip from left to right: its reviewed frames, its uncertain spans and its tracks."""

from itertools import groupby

import numpy as np
from textual.content import Content
from textual.events import Click
from textual.widget import Widget

from isa_core.api import ClipLabels
from isa_tui.app.session.rendering import colour_of
from isa_tui.app.session.state import ShowFrame

LEGEND = "● reviewed  ○ asked for  ! suspect  ▒ uncertain  ━ track  ═ selected track"

_CURSOR = {" ": "│", "─": "┬", "━": "┿", "═": "╪"}
_Cell = tuple[str, str]


class Timeline(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._view: ClipLabels | None = None
        self._position, self._track = 0, -1

    def show(self, view: ClipLabels, position: int, track: int) -> None:
        self._view, self._position, self._track = view, position, track
        self.refresh()

    def on_click(self, event: Click) -> None:
        if self._view and (offset := event.get_content_offset(self)) is not None:
            position = offset.x * len(self._view.clip) // self.size.width
            self.post_message(ShowFrame(self._view.clip.number, position))

    def render(self) -> Content:
        view, (width, height) = self._view, self.size
        if not view or not width:
            return Content()
        frames: list[_Cell] = [("─", "$foreground 30%")] * width
        for span in view.uncertain_spans:
            self._mark(frames, span[0], span[-1], ("▒", "$text-warning"))
        for flags, mark in (
            (view.asked, ("○", "$text-primary")),
            (view.reviewed & ~view.asked, ("●", "$text-success")),
        ):
            for column in np.unique(np.flatnonzero(flags) * width // len(flags)):
                frames[column] = mark
        for position in view.suspects:
            frames[position * width // len(view.clip)] = ("!", "bold $text-error")
        rows = [frames, *self._lanes(height - 1 - (height > 3))]
        here, lines = self._position * width // len(view.clip), []
        for row in rows:
            sign, style = row[here]
            cursor = _CURSOR.get(sign)
            row[here] = (cursor, "$foreground") if cursor else (sign, f"{style} reverse")
            runs = ((sign * len(list(run)), style) for (sign, style), run in groupby(row))
            lines.append(Content.assemble(*runs))
        return Content("\n").join([*lines, Content.styled(LEGEND, "$foreground-muted")][:height])

    def _lanes(self, count: int) -> list[list[_Cell]]:
        """Tracks that do not overlap share a lane. The selected comes first, then the longest."""
        assert self._view
        lanes: list[list[_Cell]] = [[(" ", "")] * self.size.width for _ in range(count)]
        used = np.zeros((count, self.size.width + 1), bool)
        by_length = sorted(self._view.tracks, key=lambda t: (t.id != self._track, t.first - t.last))
        for track in by_length[: count * self.size.width]:
            columns = self._columns(track.first, track.last)
            free = np.flatnonzero(~used[:, columns.start : columns.stop + 1].any(axis=1))
            if len(free):
                used[free[0], columns.start : columns.stop + 1] = True
                mark = "═" if track.id == self._track else "━"
                style = "rgb({},{},{})".format(*colour_of(track.id))
                self._mark(lanes[free[0]], track.first, track.last, (mark, style))
        return lanes

    def _columns(self, first: int, last: int) -> range:
        assert self._view
        width, frames = self.size.width, len(self._view.clip)
        start = first * width // frames
        return range(start, max(start + 1, (last + 1) * width // frames))

    def _mark(self, row: list[_Cell], first: int, last: int, cell: _Cell) -> None:
        for column in self._columns(first, last):
            row[column] = cell
