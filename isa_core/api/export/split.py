"""Dividing the frames into a training and a validation set that do not leak into each other."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from exchange.boxes import Array
from isa_core.api.export.stratifying import Frames, stratify
from isa_core.media.clip import Clip, FrameKey
from isa_core.sampling import centred

Side = Literal["train", "val"]

_GAP = 30
"""Frames left out where a clip is cut: about a second, or a tenth of a short clip."""
_SHORTEST_CUT = 10
_CLOSE_ENOUGH = 0.25
"""How far whole clips may miss the wanted size of the validation set, as a share of it."""
_GOLDEN = (5**0.5 - 1) / 2


def split(
    clips: Sequence[Clip], share: float, labels: Mapping[FrameKey, Array] | None = None
) -> dict[FrameKey, Side]:
    """Of the frames in `labels`, which has the class of each object. Frames in a gap have no side.

    The split by footage alone stays the same as the labels change, so it stands if it is sound.
    """
    plain = _by_footage(clips, share)
    if labels is None:
        return plain
    keys, frames = _lined_up(clips, labels)
    val, train = (np.array([plain.get(key) == side for key in keys]) for side in ("val", "train"))
    val, train = stratify(frames, share, val, train)
    sides = zip(keys, val, train, strict=True)
    return {key: "val" if is_val else "train" for key, is_val, used in sides if is_val or used}


def _lined_up(
    clips: Sequence[Clip], labels: Mapping[FrameKey, Array]
) -> tuple[list[FrameKey], Frames]:
    """Clips in order, and then unrelated images so that any run of them is an even pick."""
    keys = sorted(key for key in labels if clips[key.clip].tracked)
    images = sorted(key for key in labels if not clips[key.clip].tracked)
    keys += [images[n] for n in np.argsort(np.arange(len(images)) * _GOLDEN % 1)]
    clip, position = np.array(keys).T
    gap = np.array(list(map(_gap, clips)))[clip]
    # On one line, with the clips and the images further apart than any gap.
    apart = 2 * _GAP + max(map(len, clips))
    place = np.where(gap > 0, clip * apart + position, len(clips) * apart + np.arange(len(keys)))
    rows = np.repeat(np.arange(len(keys)), [len(labels[key]) for key in keys])
    classes, columns = np.unique(np.concatenate([labels[k] for k in keys]), return_inverse=True)
    counts = np.zeros((len(keys), 1 + len(classes)), np.int32)
    counts[:, 0] = 1
    np.add.at(counts, (rows, 1 + columns), 1)
    near = np.searchsorted(place, place - gap), np.searchsorted(place, place + gap, "right")
    return keys, Frames(counts, *near)


def _gap(clip: Clip) -> int:
    """Frames that are no further apart than this are never on different sides."""
    if not clip.tracked:
        return 0
    return len(clip) if len(clip) < _SHORTEST_CUT else min(_GAP, len(clip) // 10)


def _by_footage(clips: Sequence[Clip], share: float) -> dict[FrameKey, Side]:
    """Whole clips if they add up to about the `share`, and otherwise the end of each clip."""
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
            width = _gap(clip)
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
