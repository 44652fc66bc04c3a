"""The third page: browsing the footage, and deciding about frames and tracks."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from isa_core import Boxes, Session
from isa_core.api import NO_TRACK, ClipLabels, Footage
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.formatting import text
from isa_tui.app.session.frame_view import FrameView, Scene
from isa_tui.app.session.rendering import colour_of
from isa_tui.app.session.state import ApplyChange
from isa_tui.app.session.timeline import Timeline

_PLAYING_SECONDS = 0.1


def _key(key: str, action: str, tooltip: str, short: str = "") -> Binding:
    """Handled ahead of the list of boxes, and so in order when keys arrive in a burst."""
    return Binding(key, action, short, show=bool(short), tooltip=tooltip, priority=True)


class FootagePage(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("right", "step(1)", "Next frame"),
        _key("left", "step(-1)", "Previous frame"),
        _key("down", "select(1)", "Select the next box"),
        _key("up", "select(-1)", "Select the previous box"),
        _key("pagedown", "step(10)", "Ten frames forward"),
        _key("pageup", "step(-10)", "Ten frames back"),
        _key("home", "step(-10000000000)", "First frame"),
        _key("end", "step(10000000000)", "Last frame"),
        _key("right_square_bracket", "clip(1)", "Next clip"),
        _key("left_square_bracket", "clip(-1)", "Previous clip"),
        _key("space", "play", "Play or stop", "Play"),
        _key("n", "uncertain(1)", "Next uncertain span", "Uncertain"),
        _key("b", "uncertain(-1)", "Previous uncertain span"),
        _key("z", "zoom", "Zoom in on the selected box", "Zoom"),
        _key("a", "accept", "Accept this frame as proposed", "Accept"),
        _key("f", "ask", "Ask for this frame in the next round", "Ask"),
        _key("d", "delete", "Delete the selected box's whole track", "Delete"),
        _key("r", "relabel", "Relabel the selected box's whole track", "Relabel"),
        Binding("u", "screen.undo", "Undo"),
    ]

    def __init__(self, session: Session, id: str) -> None:
        super().__init__(id=id)
        self._session = session
        self._footage: Footage | None = None
        self._clip = self._position = 0
        self._row: int | None = None
        self._track, self._zoom, self._playing = NO_TRACK, False, False

    def compose(self) -> ComposeResult:
        yield Static(id="caption")
        with Horizontal(id="stage"):
            yield FrameView(self._session)
            yield OptionList(id="boxes", classes="panel")
        yield Timeline()

    def on_mount(self) -> None:
        self.query_one(OptionList).border_title = "Boxes"
        self._player = self.set_interval(_PLAYING_SECONDS, self._advance, pause=True)

    def on_hide(self) -> None:
        self._set_playing(False)

    def show(self, footage: Footage) -> None:
        if footage is not self._footage:
            # Retraining renumbers tracks, so the selection follows the box and not its id.
            was = self._boxes[[self._row]] if self._row is not None else None
            self._footage = footage
            if was and len(self._boxes):
                nearest = abs(self._boxes.xyxy - was.xyxy).sum(axis=1).argmin()
                self._track = int(self._boxes.track[nearest])
            self._draw()

    def go_to(self, clip: int, position: int) -> None:
        if self._footage:
            self._clip = clip % len(self._footage.clips)
            self._position = min(max(position, 0), len(self._view.clip) - 1)
            self._draw()

    def stop_at(self, clip: int, position: int) -> None:
        self._set_playing(False)
        self.go_to(clip, position)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._footage is not None

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_list.highlighted is not None:  # by a click
            self._select(event.option_list.highlighted)

    def action_select(self, rows: int) -> None:
        if self._row is not None:
            self._select((self._row + rows) % len(self._boxes))

    def action_step(self, frames: int) -> None:
        self.stop_at(self._clip, self._position + frames)

    def action_clip(self, clips: int) -> None:
        self.go_to(self._clip + clips, 0)

    def action_play(self) -> None:
        if not self._playing and self._position == len(self._view.clip) - 1:
            self.go_to(self._clip, 0)
        self._set_playing(not self._playing)

    def action_uncertain(self, direction: int) -> None:
        assert self._footage
        self._set_playing(False)
        starts = [(v.clip.number, s.start) for v in self._footage.clips for s in v.uncertain_spans]
        if not starts:
            self.notify("No frame is uncertain.")
            return
        here, ordered = (self._clip, self._position), starts[::direction]
        beyond = (s for s in ordered if (s > here if direction > 0 else s < here))
        self._clip, self._position = next(beyond, ordered[0])
        self._draw()
        self._select(int(self._view.uncertain[self._view.at(self._position)].argmax()))

    def action_zoom(self) -> None:
        self._zoom = not self._zoom
        self._draw()

    def action_accept(self) -> None:
        assert self._footage
        token, seen = self._view.token(self._position), self._footage.version
        self._decide(partial(self._session.decide.accept, token, seen))

    def action_ask(self) -> None:
        self._decide(partial(self._session.decide.ask, self._view.token(self._position)))

    def action_delete(self) -> None:
        assert self._footage
        if (track := self._selected_track()) is not None:
            self._decide(partial(self._session.decide.delete_track, track, self._footage.version))

    def action_relabel(self) -> None:
        footage, track = self._footage, self._selected_track()
        if footage is None or track is None:
            return

        def selected(label: int | None) -> None:
            if label is not None:
                relabel = self._session.decide.relabel_track
                self._decide(partial(relabel, track, footage.classes[label], footage.version))

        self._set_playing(False)
        message = f"Give every box of track {track} this class:"
        self.app.push_screen(Choice("Relabel a track", message, footage.classes), selected)

    @property
    def _view(self) -> ClipLabels:
        assert self._footage
        return self._footage.clips[self._clip]

    @property
    def _boxes(self) -> Boxes:
        return self._view.boxes[self._view.at(self._position)]

    def _select(self, row: int) -> None:
        if row != self._row:
            self._row, self._track = row, int(self._boxes.track[row])
            self.query_one(OptionList).highlighted = row
            self._draw_selection()

    def _selected_track(self) -> int | None:
        if self._row is None or self._boxes.track[self._row] == NO_TRACK:
            self.notify("Select a box of a track first, with ↑ and ↓.", severity="warning")
            return None
        return int(self._boxes.track[self._row])

    def _decide(self, call: partial[str]) -> None:
        self._set_playing(False)
        self.post_message(ApplyChange(call))

    def _set_playing(self, playing: bool) -> None:
        self._playing = playing
        self._player.resume() if playing else self._player.pause()

    def _advance(self) -> None:
        if self._position == len(self._view.clip) - 1:
            self._set_playing(False)
        elif not self.query_one(FrameView).busy:
            self.go_to(self._clip, self._position + 1)

    def _draw(self) -> None:
        assert self._footage
        view, boxes, listing = self._view, self._boxes, self.query_one(OptionList)
        uncertain, tracks = view.uncertain[view.at(self._position)], boxes.track.tolist()
        self._row = tracks.index(self._track) if self._track in tracks else 0 if tracks else None
        options = [
            Content.assemble(
                ("■ ", "rgb({},{},{})".format(*colour_of(track, label))),
                ("? " * bool(is_uncertain), "bold $text-warning"),
                f"{track} " * (track != NO_TRACK),
                text("(ignored)" if ignored else self._footage.classes[label]),
            )
            for track, label, is_uncertain, ignored in zip(
                tracks, boxes.label, uncertain, boxes.ignore, strict=True
            )
        ]
        if options != [option.prompt for option in listing.options]:
            listing.set_options(options)
        listing.highlighted = self._row
        state = text("proposed", "$foreground-muted")
        if view.reviewed[self._position]:
            state = text("● reviewed", "$text-success")
        elif view.asked[self._position]:
            state = text("○ asked for", "$text-primary")
        elif uncertain.any():
            state = text("▒ uncertain", "$text-warning")
        clips = len(self._footage.clips)
        caption = Content.assemble(
            (f"Frame {self._position} of 0-{len(view.clip) - 1}  ", "bold"),
            state,
            "  zoomed" * self._zoom,
            "  ",
            text(view.clip.source),
            (f"  clip {self._clip + 1} of {clips}: [ ]" * (clips > 1), "$foreground-muted"),
        )
        self.query_one("#caption", Static).update(caption, layout=False)
        self._draw_selection()

    def _draw_selection(self) -> None:
        view, boxes = self._view, self._boxes
        scene = Scene(view.clip, self._position, boxes, self._row, self._zoom)
        self.query_one(FrameView).show(scene)
        track = NO_TRACK if self._row is None else int(boxes.track[self._row])
        self.query_one(Timeline).show(view, self._position, track)
