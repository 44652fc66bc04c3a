"""What a process needs in order to scan and label a session's footage."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch

from isa_core.detection.cache import FeatureCache
from isa_core.detection.detector import Detector
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.features import FeatureSource, open_cache
from isa_core.devices import choose_device
from isa_core.engine.labeller import Labeller
from isa_core.media.clip import Clip
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.tracking.sam2_propagation import Sam2Propagator
from isa_core.training.checkpoints import CheckpointStore, prefix


@dataclass(frozen=True)
class Setup:
    """Plain values, from which another process can make the same `Equipment`."""

    cache: Path
    models: Path
    settings: Settings
    clips: Sequence[Clip]
    spellings: Sequence[Sequence[str]]


@dataclass
class Equipment:
    setup: Setup
    progress: Progress
    detectors: dict[object, Detector] = field(default_factory=dict)
    """The one that is loaded. It may be shared with later equipment."""

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.setup.settings.device)

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache(self.setup.cache, self.setup.settings)

    @cached_property
    def features(self) -> FeatureSource:
        setup = self.setup
        return FeatureSource(setup.clips, self.cache, setup.settings, self.device, self._detector)

    @cached_property
    def labeller(self) -> Labeller:
        settings, follower = self.setup.settings, None
        if settings.tracker == "sam2":
            folder = self.setup.cache / "sam2"
            follower = Sam2Propagator(settings.tracker_model, folder, self.device, self.progress)
        return Labeller(self.features, follower, settings.assistant)

    def shelf(self, model: str | None) -> CheckpointStore:
        """`model` names the session's last one."""
        setup = self.setup
        parts = setup.spellings, self.features, setup.settings, self.device, self.progress
        return CheckpointStore(setup.models, self._suitable(model), *parts)

    def open_cache(self, model: str | None) -> None:
        """Only the session's engine does this, and before anything else."""
        setup = self.setup
        saved = [*filter(None, [self._suitable(model)]), Path(setup.settings.model)]
        open_cache(setup.clips, self.cache, setup.settings, self._detector, saved, self.progress)

    def _suitable(self, model: str | None) -> Path | None:
        suits = model and model.startswith(prefix(self.cache, self.setup.settings))
        return self.setup.models / str(model) if suits else None

    def _detector(self) -> Detector:
        key = self.setup.settings.model, self.device
        if key not in self.detectors:
            self.detectors.clear()
            self.detectors[key] = OptimisedDetector(load_network(*key, self.progress))
        return self.detectors[key]
