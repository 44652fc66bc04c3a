"""`Session.view`: the latest round, its problems, the event log, and the footage."""

import colorsys
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from exchange.boxes import Array
from isa_core.api.footage import Footage, read_footage
from isa_core.detection.cache import FeatureCache
from isa_core.media.clip import Clip, check_unchanged
from isa_core.review.accepting import find_unconfirmed
from isa_core.review.conflicts import Side, find_conflicts
from isa_core.review.drafts import find_drafts
from isa_core.review.notices import find_notices
from isa_core.store.edit_counts import edits_of
from isa_core.store.edits import Edits, count_edits
from isa_core.store.records import Problem
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

if TYPE_CHECKING:
    from isa_core.media.video import FrameReader

_FRAMES_KEPT = 24
_HUE_STEP = 0.618
"""The golden ratio keeps the hues of consecutive numbers far apart."""


def numbered_colour(number: int, saturation: float) -> tuple[int, int, int]:
    """8-bit RGB. A track has the same hue in an exported video and in the app."""
    parts = colorsys.hsv_to_rgb(number * _HUE_STEP % 1, saturation, 1)
    red, green, blue = (round(255 * part) for part in parts)
    return red, green, blue


class FrameImages:
    """Safe to call from several threads. It keeps one video open."""

    def __init__(self, workspace: Workspace) -> None:
        self._cache = FeatureCache(workspace.cache, workspace.settings())
        self._reader: tuple[int, FrameReader] | None = None
        self._lock = threading.Lock()

    def thumbnail(self, clip: Clip, position: int) -> Array | None:
        """From the feature cache, at about a quarter of the size. None if it is not cached."""
        return self._cache.thumbnail(clip, position)

    def full(self, clip: Clip, position: int, cancelled: Callable[[], bool]) -> Array | None:
        """A video is decoded from the key frame before it. None if `cancelled`."""
        from isa_core.media.video import FrameReader  # PyAV is slow to import

        if not clip.frames[0].is_video:
            return next(clip.read([position]))[1]
        with self._lock:
            if not self._reader or self._reader[0] != clip.number:
                check_unchanged(clip.path, clip.fingerprint)
                arguments = (
                    clip.path,
                    clip.seek_points,
                    _FRAMES_KEPT,
                    clip.stream,
                    clip.source_frames,
                )
                self._reader = clip.number, FrameReader(*arguments)
            return self._reader[1].image(clip.indices[position], cancelled)


@dataclass(frozen=True)
class RoundFrame:
    token: str
    clip: int
    frame_index: int
    """In the source."""
    state: Literal["waiting", "draft", "reviewed", "withdrawn"]
    annotator: str | None
    """Who reviewed it, or else whose folder it is in."""
    proposed: int
    edits: Edits
    reason: str
    """Why it was asked for, as a key of `REASONS`."""


class ConflictView(NamedTuple):
    description: str
    sides: tuple[Side, Side]
    frames: list[str]


class Event(NamedTuple):
    at: datetime
    message: str


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def round(self) -> list[RoundFrame]:
        """The frames of the latest round, with drafts as they are on disk now."""
        snapshot = self._workspace.state()
        if not snapshot.rounds:
            return []
        last = snapshot.rounds[-1]
        drafts, frames = find_drafts(self._workspace, snapshot, last), []
        reviews = snapshot.reviews_in(last)
        for key, request in last.requests.items():
            state: Literal["waiting", "draft", "reviewed", "withdrawn"] = "waiting"
            proposed, annotator, edits = request.boxes, request.annotator, Edits()
            if review := reviews.get(key):
                state, edits = "reviewed", edits_of([review])
                annotator = review.answer.annotator or annotator
            elif key in drafts:
                state, edits = "draft", count_edits(proposed, drafts[key])
            elif key not in last.waiting:
                state = "withdrawn"
            clip = snapshot.clips[key.clip]
            place = clip.token(key.position), key.clip, clip.indices[key.position]
            frames.append(
                RoundFrame(*place, state, annotator, len(proposed), edits, request.reason)
            )
        return frames

    def unconfirmed(self) -> list[str]:
        """Why submitting the open round as it stands would need confirmation, if it would."""
        round_ = self._workspace.state().open_round
        if not round_:
            return []
        return find_unconfirmed(self._workspace, round_, None).reasons(self._workspace)

    def problems(self) -> list[Problem | ConflictView]:
        """`Status.problems`, as objects from which a front end can offer remedies."""
        workspace = self._workspace
        with workspace.reading() as tables:
            problems, state = tables.problems(), SessionState.read(tables)
        conflicts = (
            ConflictView(
                c.about(workspace), (c.used, c.other), list(map(workspace.token, c.frames))
            )
            for c in find_conflicts(state)
        )
        return [*problems, *find_notices(workspace, state), *conflicts]

    def events(self, limit: int = 200) -> list[Event]:
        """The latest events, oldest first, in local time."""
        with self._workspace.reading() as tables:
            return [
                Event(datetime.fromisoformat(at).replace(tzinfo=UTC).astimezone(), message)
                for at, message in tables.events(limit)
            ]

    def version(self) -> Hashable:
        """Cheap, and equal to the `version` of a `footage()` that is still current."""
        with self._workspace.reading() as tables:
            return tables.version()

    def footage(self) -> Footage:
        return read_footage(self._workspace)

    def sources(self) -> list[Clip]:
        return self._workspace.present_clips()

    def locate(self, frame: str | int) -> tuple[int, int]:
        """The clip and the position of a frame that a person has named."""
        return self._workspace.key(frame)

    def images(self) -> FrameImages:
        return FrameImages(self._workspace)
