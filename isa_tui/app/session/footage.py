"""The third page: browsing the footage, and deciding about frames and tracks."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from isa_core import Boxes, Session
from isa_core.api import NO_TRACK, ClipLabels, Footage, attributes
from isa_tui.app.dialogs.choice import Choice
from isa_tui.app.dialogs.form import Form
from isa_tui.app.formatting import text
from isa_tui.app.session.frame_view import FrameView, Scene
from isa_tui.app.session.rendering import colour_of
from isa_tui.app.session.state import ApplyChange
from isa_tui.app.session.timeline import Timeline
from isa_tui.app.session.track_actions import Offer, merging, relabelling, swapping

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
        _key("a", "accept", "Accept this frame as it is", "Accept"),
        _key("f", "ask", "Ask for this frame", "Ask"),
        _key("d", "delete", "Delete the selected box's whole track", "Delete"),
        _key("r", "relabel", "Relabel the selected box's whole track", "Relabel"),
        _key("m", "merge", "Merge the selected box's track with another"),
        _key("s", "split", "Split the selected box's track at this frame"),
        _key("x", "swap", "Swap the selected box's track with another from this frame on"),
        _key("w", "withdraw", "Withdraw this frame's review"),
        _key("j", "suspect", "Next suspect frame"),
        _key("g", "go", "Go to a frame"),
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
            self._footage = footage
            self.go_to(self._clip, self._position)

    def go_to(self, clip: int, position: int) -> None:
        """To the first clip, if that one was removed."""
        if self._footage:
            self._clip = clip if clip in self._clips else self._clips[0]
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
        self.go_to(self._clips[(self._clips.index(self._clip) + clips) % len(self._clips)], 0)

    def action_play(self) -> None:
        if not self._playing and self._position == len(self._view.clip) - 1:
            self.go_to(self._clip, 0)
        self._set_playing(not self._playing)

    def action_uncertain(self, direction: int) -> None:
        assert self._footage
        starts = [(v.clip.number, s.start) for v in self._footage.clips for s in v.uncertain_spans]
        if self._jump(starts, direction, "No frame is uncertain."):
            self._select(int(self._view.uncertain[self._view.at(self._position)].argmax()))

    def action_suspect(self) -> None:
        assert self._footage
        frames = [(view.clip.number, at) for view in self._footage.clips for at in view.suspects]
        self._jump(frames, 1, "No reviewed frame is suspect.")

    def action_go(self) -> None:
        def found(place: object) -> None:
            if isinstance(place, tuple):
                self.stop_at(*place)

        def locate(name: str) -> tuple[int, int]:
            return self._session.view.locate(f"{slug}_f{name}" if name.isdecimal() else name)

        slug, fields = self._view.clip.slug, {"Frame": "a number, a token or an image's name"}
        self.app.push_screen(
            Form("Go to a frame", "A number is one of this clip.", fields, locate), found
        )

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
        if self._footage and (track := self._selected_track()) is not None:
            self._offer(relabelling(self._session, self._footage, track))

    def action_merge(self) -> None:
        if self._footage and (track := self._selected_track()) is not None:
            self._offer(merging(self._session, self._footage, self._view, track))

    def action_swap(self) -> None:
        if self._footage and (track := self._selected_track()) is not None:
            self._offer(swapping(self._session, self._footage, self._view, track, self._position))

    def action_split(self) -> None:
        if self._footage and (track := self._selected_track()) is not None:
            token, seen = self._view.token(self._position), self._footage.version
            self._decide(partial(self._session.decide.split_track, track, token, seen))

    def action_withdraw(self) -> None:
        self._decide(partial(self._session.decide.withdraw, self._view.token(self._position)))

    @property
    def _clips(self) -> list[int]:
        assert self._footage
        return [view.clip.number for view in self._footage.clips if len(view.clip)]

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

    def _jump(self, places: list[tuple[int, int]], direction: int, otherwise: str) -> bool:
        """To the next of these clips and positions, or back to the first."""
        if not places:
            self.notify(otherwise)
            return False
        here, ordered = (self._clip, self._position), places[::direction]
        beyond = (place for place in ordered if (place > here if direction > 0 else place < here))
        self.stop_at(*next(beyond, ordered[0]))
        return True

    def _offer(self, offer: Offer) -> None:
        def selected(index: int | None) -> None:
            if index is not None:
                self._decide(list(offer.options.values())[index])

        self._set_playing(False)
        if offer.options:
            self.app.push_screen(Choice(offer.title, offer.message, list(offer.options)), selected)
        else:
            self.notify("There is no other track of its class for that.", severity="warning")

    def _decide(self, call: Callable[[], object]) -> None:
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
                text(_describe_attributes(own), "$foreground-muted"),
            )
            for track, label, is_uncertain, ignored, own in zip(
                tracks, boxes.label, uncertain, boxes.ignore, boxes.attributes, strict=True
            )
        ]
        if options != [option.prompt for option in listing.options]:
            listing.set_options(options)
        listing.highlighted = self._row
        state = text("proposed", "$foreground-muted")
        if view.asked[self._position]:
            state = text(
                "○ asked for" + " again" * bool(view.reviewed[self._position]), "$text-primary"
            )
        elif suspect := view.suspects.get(self._position):
            state = text(f"! suspect: {suspect.cause}", "$text-error")
        elif view.reviewed[self._position]:
            state = text("● reviewed", "$text-success")
        elif uncertain.any():
            state = text("▒ uncertain", "$text-warning")
        clips, indices = self._clips, view.clip.indices
        caption = Content.assemble(
            (f"Frame {indices[self._position]} of {indices[0]}-{indices[-1]}  ", "bold"),
            state,
            "  zoomed" * self._zoom,
            "  ",
            text(view.clip.source),
            (
                f"  clip {clips.index(self._clip) + 1} of {len(clips)}: [ ]" * (len(clips) > 1),
                "$foreground-muted",
            ),
        )
        self.query_one("#caption", Static).update(caption, layout=False)
        self._draw_selection()

    def _draw_selection(self) -> None:
        view, boxes = self._view, self._boxes
        scene = Scene(view.clip, self._position, boxes, self._row, self._zoom)
        self.query_one(FrameView).show(scene)
        track = NO_TRACK if self._row is None else int(boxes.track[self._row])
        self.query_one(Timeline).show(view, self._position, track)


def _describe_attributes(packed: str) -> str:
    """A line for each that is set."""
    pairs = sorted(attributes.meaning(packed))
    return "".join(f"\n  {name}" + f": {value}" * (value != "true") for name, value in pairs)
