"""Which frames have augmented views, and where. This module imports no torch."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.training.params import ViewParams

FOLDERS = "views-*"


def file_names(key: FrameKey, params: ViewParams) -> list[str]:
    return [f"{key.clip}-{key.position}-{n}.safetensors" for n in range(params.per_frame)]


def with_views(frames: Mapping[FrameKey, Boxes], params: ViewParams) -> list[FrameKey]:
    """Of `frames`, oldest first, the newest that have objects to look at."""
    newest = (key for key in reversed(list(frames)) if not frames[key].ignore.all())
    return list(islice(newest, params.max_frames))


def missing(models: Path, frames: Mapping[FrameKey, Boxes], params: ViewParams) -> list[FrameKey]:
    made = {path.name for path in models.glob(f"{FOLDERS}/*")}
    return [key for key in with_views(frames, params) if not made >= {*file_names(key, params)}]
