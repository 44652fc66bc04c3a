"""The engine, and the public Python API. Importing it does not import torch."""

from exchange.boxes import Boxes
from exchange.errors import IsaError
from isa_core.api.annotator import Slips
from isa_core.api.doctor.checks import Finding, examine
from isa_core.api.evaluate import Evaluation, evaluate
from isa_core.api.predict import predict
from isa_core.api.session import Session
from isa_core.api.simulate import Effort, Simulation, simulate
from isa_core.api.status import Status
from isa_core.engine.activity import Activity
from isa_core.estimates import Estimate
from isa_core.progress import Progress
from isa_core.review.accepting import NeedsConfirmation

__all__ = [
    "Activity",
    "Boxes",
    "Effort",
    "Estimate",
    "Evaluation",
    "Finding",
    "IsaError",
    "NeedsConfirmation",
    "Progress",
    "Session",
    "Simulation",
    "Slips",
    "Status",
    "evaluate",
    "examine",
    "predict",
    "simulate",
]
