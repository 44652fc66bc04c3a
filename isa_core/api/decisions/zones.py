"""`Session.zones`: the parts of the image that are ignored in a whole clip."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exchange.errors import IsaError
from exchange.limits import MAX_PIXELS
from exchange.words import counted
from isa_core.api.decisions.log import Log
from isa_core.geometry import area
from isa_core.media.clip import Clip
from isa_core.progress import Progress
from isa_core.review.requests import update_request
from isa_core.store.frame_names import find_source
from isa_core.store.records import Decision
from isa_core.store.workspace import Workspace
from isa_core.zones import Points, Zone, in_zones

_MAX_POINTS = 100
_EXAMPLE = "Give a rectangle as X1,Y1,X2,Y2, or a polygon as X,Y X,Y X,Y and so on, in pixels."


class ZoneView(NamedTuple):
    number: int
    source: str
    points: Points


class Zones:
    """`add` and `remove` return a message that says what they did."""

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._log = workspace, Log(workspace, progress)

    def add(
        self, points: str | Sequence[float] | Sequence[Sequence[float]], source: str | None = None
    ) -> str:
        """Two opposite corners of a rectangle, or the corners of a polygon, in source pixels.
        `source` is needed where the session has several."""
        clips, corners = self._workspace.present_clips(), _corners(points)
        if source is None and len(clips) > 1:
            raise IsaError("The session has several sources. Name the zone's with --source.")
        clip = clips[0] if source is None else find_source(clips, source)
        _check(zone := Zone(0, corners), clip)
        with self._log.entry() as entry:
            own = (
                r.boxes.objects for key, r in entry.state.reviews.items() if key.clip == clip.number
            )
            hidden = sum(int(in_zones(boxes.xyxy, [zone]).sum()) for boxes in own)
            number = entry.tables.newest_decision() + 1
            summary = f"Added zone {number} to {clip.source}: {describe_points(corners)}."
            note = f" It hides {counted(hidden, 'reviewed box')}." * bool(hidden)
            message = entry.add(Decision("zone", summary, clip.number, points=corners), note)
        update_request(self._workspace)
        return message

    def remove(self, number: int) -> str:
        """The frames that were reviewed while it was there are asked for again."""
        with self._log.entry() as entry:
            zones = (
                d for d in entry.state.history.amendments.of_kind("zone") if d.number == number
            )
            if not (zone := next(zones, None)):
                raise IsaError(f"There is no zone {number}. `isa zone list` gives their numbers.")
            message = entry.add(
                Decision("remove_zone", f"Removed zone {number}.", zone.clip, cancels=[number])
            )
        update_request(self._workspace)
        return message

    def list(self) -> Sequence[ZoneView]:
        clips = self._workspace.present_clips()
        return sorted(
            ZoneView(z.number, clip.source, z.points) for clip in clips for z in clip.zones
        )


def describe_points(points: Points) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _corners(given: str | Sequence[float] | Sequence[Sequence[float]]) -> Points:
    parts = re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else given
    try:
        points = np.array(parts, float).reshape(-1, 2)
    except ValueError:
        points = np.zeros((0, 2))
    if not 2 <= len(points) <= _MAX_POINTS or not (np.abs(points) <= MAX_PIXELS).all():
        raise IsaError(
            f"A zone has from 2 to {_MAX_POINTS} points, of two numbers each. {_EXAMPLE}"
        )
    if len(points) == 2:
        (x1, y1), (x2, y2) = np.sort(points, axis=0)
        points = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
    return tuple((x, y) for x, y in points.tolist())


def _check(zone: Zone, clip: Clip) -> None:
    width, height = np.max([frame[:2] for frame in set(clip.frames)], axis=0)
    covered = area(zone.rectangles().clip(0, [width, height] * 2)).sum()
    if covered <= 1 or covered >= width * height:
        amount = "none" if covered <= 1 else "all"
        raise IsaError(
            f"The zone covers {amount} of {clip.source}, which is {width}x{height}. {_EXAMPLE}"
        )
