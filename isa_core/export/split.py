"""Dividing the frames into a training and a validation set that do not leak into each other."""

from collections.abc import Sequence
from typing import Literal

from isa_core.media.clip import Clip, FrameKey
from isa_core.selection.shares import centred

Side = Literal["train", "val"]

_GAP = 30
"""Frames left out where a clip is cut: about a second, or a tenth of a short clip."""
_SHORTEST_CUT = 10
_CLOSE_ENOUGH = 0.25
"""How far whole clips may miss the wanted size of the validation set, as a share of it."""


def split(clips: Sequence[Clip], share: float) -> dict[FrameKey, Side]:
    """Whole clips if they add up to about the `share`, and otherwise the end of each clip.

    It rests on the footage alone, so later exports of a session are split in the same way.
    """
    videos = [clip for clip in clips if clip.tracked]
    wanted = share * sum(map(len, videos))
    whole = _whole_clips(videos, wanted)
    size = sum(len(clips[number]) for number in whole)
    enough = abs(size - wanted) <= _CLOSE_ENOUGH * wanted and len(whole) < len(videos)
    if not enough:
        short = [clip for clip in videos if len(clip) < _SHORTEST_CUT]
        whole = _whole_clips(short, share * sum(map(len, short)))
    sides: dict[FrameKey, Side] = {}
    for clip in clips:
        frames, gap = range(len(clip)), range(0)
        count = round(share * len(clip))
        val: Sequence[int] | set[int]
        if not clip.tracked:
            val = set(centred(count, len(clip)))
        elif enough or len(clip) < _SHORTEST_CUT:
            val = frames if clip.number in whole else ()
        else:
            width = min(_GAP, len(clip) // 10)
            val = frames[-min(max(count, 1), len(clip) - width - 1) :]
            gap = range(val[0] - width, val[0])
        for position in frames:
            if position not in gap:
                sides[FrameKey(clip.number, position)] = "val" if position in val else "train"
    return sides


def _whole_clips(clips: Sequence[Clip], wanted: float) -> set[int]:
    """Spread over the list, since neighbouring clips are often alike."""
    chosen, seen, taken, total = set(), 0, 0, sum(map(len, clips))
    for clip in clips:
        seen += len(clip)
        if taken + len(clip) / 2 <= wanted * seen / total:
            chosen.add(clip.number)
            taken += len(clip)
    return chosen
