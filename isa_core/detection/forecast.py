"""The time and the space that a scan will take."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from timeit import repeat

import numpy as np
import torch

from isa_core.detection.cache_limit import find_room, format_bytes
from isa_core.detection.detector import Detector
from isa_core.detection.resolution import Resolution
from isa_core.faults import device_faults
from isa_core.media.clip import Clip
from isa_core.settings import Settings

_OVERHEAD = 1.15  # factor on the detector's time, for decoding, optical flow and writing
_GPU_BATCH = 4
_COMPRESSION = {True: 0.4, False: 0.8}
"""The usual factor on a cache file's size, for video and for unrelated images."""


@device_faults()
def forecast(
    root: Path, clips: Sequence[Clip], detector: Detector, device: torch.device, settings: Settings
) -> str:
    """For a session at `root`. Refuses one that the disk has no room for."""
    resolution = Resolution(settings.max_side, settings.tiles, detector.fixed_size)
    files = [
        resolution.file_bytes(clip, len(detector.labels)) * _COMPRESSION[clip.tracked]
        for clip in clips
    ]
    strides = [settings.stride(clip.tracked) for clip in clips]
    least = sum(own[::stride].sum() for own, stride in zip(files, strides, strict=True))
    most, room = sum(own.sum() for own in files), find_room(root, settings.cache_bytes, least, 0)
    sizes = Counter(frame[:2] for clip in clips for frame in clip.frames)
    width, height = resolution.whole(sizes.most_common(1)[0][0])
    images = np.zeros((1 if device.type == "cpu" else _GPU_BATCH, height, width, 3), np.uint8)
    pace = min(repeat(lambda: detector.forward(images), repeat=2, number=1)) / images[..., 0].size
    seconds = _OVERHEAD * pace * sum(n * resolution.pixels(size) for size, n in sizes.items())
    time, space = _span(duration, seconds * least / most, seconds), _span(format_bytes, least, most)
    costs = f"The scan will take about {time} on this machine's {device}, and its cache {space}"
    costs += "." if least == most else ", depending on how many frames can be skipped."
    if most <= room:
        return costs
    return (
        f"{costs} The cache is limited to {format_bytes(room)}, or {room / most:.0%} of the "
        "frames. Any more are scanned again whenever they are labelled. To avoid that, raise "
        "`cache_limit` in isa.toml."
    )


def _span(text: Callable[[float], str], low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([text(low), text(high)]))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
