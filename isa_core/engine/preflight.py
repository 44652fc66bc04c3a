"""Trying a new session's models, so that one that cannot work is refused at once."""

from pathlib import Path

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import PROJECTION, read_projection
from isa_core.detection.detector import NotFinite
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.loading import detector_faults, load_network
from isa_core.detection.detectors.names import is_adapted
from isa_core.detection.resolution import Resolution
from isa_core.devices import choose_device
from isa_core.engine.ray.connection import check_installed
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training import heads
from isa_core.training.card import read_card
from isa_core.training.checkpoints import exported_faults


def check_models(settings: Settings, progress: Progress) -> Network:
    if settings.cluster != "none":
        check_installed()
    device = choose_device(settings.device, progress.say)
    network = load_network(settings.model, device, progress)
    with detector_faults(settings.model):
        _try_out(network, trains=settings.train == "full")
    if is_adapted(settings.model) and heads.has_saved_heads(folder := Path(settings.model)):
        _check_heads(folder, network)
        if settings.train == "full":
            progress.say(f"{folder}: its heads are not used when the whole detector is trained.")
    if settings.tracker == "sam2":
        from isa_core.tracking.sam2 import Sam2

        Sam2(settings.tracker_model, device, progress)
    if device.type == "cpu" and (settings.train == "full" or settings.tracker == "sam2"):
        progress.say("Without a GPU, --train full and --tracker sam2 take many minutes a round.")
    return network


def _try_out(network: Network, trains: bool) -> None:
    width, height = Resolution(256, fixed_size=network.fixed_size).whole((640, 480))
    image = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    try:
        network.forward(image[None])
    except NotFinite:
        raise ValueError("its output is not a number, so its weights are damaged") from None
    if trains:
        pupil = network.with_labels([*network.labels, "new"])
        pupil.begin_training()
        box = Boxes.of([width / 4, height / 4, width / 2, height / 2], len(network.labels))
        pupil.loss(pupil.pixels(image[None]), [box])


def _check_heads(folder: Path, network: Network) -> None:
    with exported_faults(folder):
        heads.read_heads(folder, range(len(read_card(folder).classes)))
        if not (projection := read_projection(folder)):
            raise ValueError(f"{PROJECTION} is missing or has changed")
        if not projection.suits(network):
            raise ValueError("its heads were trained on another detector")
