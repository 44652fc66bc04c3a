"""The time and the space that a scan will take."""

from collections import Counter
from collections.abc import Sequence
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


@device_faults()
def forecast(
    root: Path, clips: Sequence[Clip], detector: Detector, device: torch.device, settings: Settings
) -> str:
    """For a session at `root`. Refuses one that the disk has no room for."""
    resolution = Resolution(settings.max_side, settings.tiles, detector.fixed_size)
    wanted = sum(int(resolution.file_bytes(clip, len(detector.labels)).sum()) for clip in clips)
    room = find_room(root, settings.cache_bytes, wanted, 0)
    sizes = Counter(frame[:2] for clip in clips for frame in clip.frames)
    width, height = resolution.whole(sizes.most_common(1)[0][0])
    images = np.zeros((1 if device.type == "cpu" else _GPU_BATCH, height, width, 3), np.uint8)
    pace = min(repeat(lambda: detector.forward(images), repeat=2, number=1)) / images[..., 0].size
    seconds = _OVERHEAD * pace * sum(n * resolution.pixels(size) for size, n in sizes.items())
    costs = f"The scan will take about {duration(seconds)} on this machine's {device}"
    if wanted <= room:
        return f"{costs}, and its cache up to {format_bytes(wanted)}."
    return (
        f"{costs}. Its cache is limited to {format_bytes(room)} of {format_bytes(wanted)}, so "
        f"{1 - room / wanted:.0%} of the frames are scanned again whenever they are labelled. To "
        "avoid that, raise `cache_limit` in isa.toml."
    )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
