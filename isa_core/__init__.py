"""The engine, and the public Python API. Importing it does not import torch."""

from exchange.boxes import Boxes
from exchange.errors import IsaError
from isa_core.doctor.examining import examine
from isa_core.doctor.findings import Finding
from isa_core.evaluation.report import Evaluation, evaluate
from isa_core.intake.accepting import NeedsConfirmation
from isa_core.prediction import predict
from isa_core.progress import Progress
from isa_core.quality.interval import Estimate
from isa_core.running.activity import Activity
from isa_core.session import Session
from isa_core.simulation.annotator import Slips
from isa_core.simulation.run import Effort, Simulation, simulate
from isa_core.status import Status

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
