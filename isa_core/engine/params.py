"""The tuned numbers of a whole round. They are arguments for benchmarks and tests, not settings."""

from dataclasses import dataclass

from isa_core.selection.params import SelectionParams
from isa_core.tracking.params import TrackingParams
from isa_core.training.params import TrainingParams


@dataclass(frozen=True)
class ChunkParams:
    """How footage is cut up for labelling, and which chunks are labelled when."""

    max_frames: int = 600
    min_frames: int = 12
    max_bytes: float = 1e9  # of a chunk's features, which are in memory together
    min_margin: int = 8  # frames labelled on each side too, so that tracks have no kink at its ends
    wait_frames: int = 2500  # the most that are labelled while people wait: about half a minute
    scan_cost: int = 9  # frames that a CPU labels in the time that it scans one, at the least
    relabel_growth: float = 2  # factor on the reviewed frames, at which all is labelled again
    reliable_reviews: int = 20  # frames, from which old tracks beat new single-frame detections
    excerpts: int = 30  # parts of long footage that self-training uses
    excerpt_frames: int = 50


@dataclass(frozen=True)
class EngineParams:
    training: TrainingParams = TrainingParams()
    tracking: TrackingParams = TrackingParams()
    selection: SelectionParams = SelectionParams()
    chunks: ChunkParams = ChunkParams()
