"""What front ends need besides `isa_core` itself. Importing it loads no torch and no decoder."""

from exchange import attributes
from exchange.boxes import NO_TRACK, Array
from exchange.document import Document
from exchange.editors import EDITORS
from exchange.errors import explain
from exchange.files import write_whole
from exchange.words import counted, listed
from isa_core.api.background import detach
from isa_core.api.decisions.zones import describe_points
from isa_core.api.demo import Demo
from isa_core.api.export.target import OutputExists
from isa_core.api.export.writing import FORMATS, describe_written
from isa_core.api.footage import ClipLabels, Footage, Track
from isa_core.api.lookups import (
    check_device,
    check_session_path,
    describe_footage,
    find_sessions,
    is_session,
    known_classes,
    suggest_session_path,
)
from isa_core.api.status import edits_per_frame
from isa_core.api.views import ConflictView, Event, FrameImages, RoundFrame, numbered_colour
from isa_core.detection.detectors.names import BUILT_IN as BUILT_IN_MODELS
from isa_core.detection.detectors.names import is_adapted
from isa_core.media.clip import Clip
from isa_core.media.discovery import VIDEO_SUFFIXES
from isa_core.media.excerpts import parse_moment
from isa_core.store.classes import check_names
from isa_core.store.records import Problem
from isa_core.zones import hatched

__all__ = [
    "BUILT_IN_MODELS",
    "EDITORS",
    "FORMATS",
    "NO_TRACK",
    "VIDEO_SUFFIXES",
    "Array",
    "Clip",
    "ClipLabels",
    "ConflictView",
    "Demo",
    "Document",
    "Event",
    "Footage",
    "FrameImages",
    "OutputExists",
    "Problem",
    "RoundFrame",
    "Track",
    "attributes",
    "check_device",
    "check_names",
    "check_session_path",
    "counted",
    "describe_footage",
    "describe_points",
    "describe_written",
    "detach",
    "edits_per_frame",
    "explain",
    "find_sessions",
    "hatched",
    "is_adapted",
    "is_session",
    "known_classes",
    "listed",
    "numbered_colour",
    "parse_moment",
    "suggest_session_path",
    "write_whole",
]
