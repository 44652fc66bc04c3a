"""What one process needs in order to scan and label a session's footage."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch

from isa_core.detection.cache import PROJECTION, FeatureCache
from isa_core.detection.detector import Detector
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.features import FeatureSource, open_cache
from isa_core.devices import choose_device
from isa_core.engine.labeller import Labeller
from isa_core.engine.runtime import RuntimeConfig
from isa_core.progress import Progress
from isa_core.tracking.sam2_propagation import Sam2Propagator
from isa_core.training.checkpoints import CheckpointStore, compatible
from isa_core.training.views import AugmentedViews


@dataclass
class Worker:
    """Each part is made when it is first needed."""

    config: RuntimeConfig
    progress: Progress
    _detectors: dict[object, Detector] = field(default_factory=dict)
    _opened: bool = False

    def with_config(self, config: RuntimeConfig) -> "Worker":
        """A new one that keeps the loaded detector, for as long as the settings name it."""
        return Worker(config, self.progress, self._detectors)

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.config.settings.device, self.progress.say)

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache(self.config.cache, self.config.settings)

    @cached_property
    def features(self) -> FeatureSource:
        config = self.config
        return FeatureSource(config.clips, self.cache, config.settings, self.device, self._detector)

    @cached_property
    def labeller(self) -> Labeller:
        settings, params, sam2 = self.config.settings, self.config.params.tracking, None
        if settings.tracker == "sam2":
            folder = self.config.cache / "sam2"
            sam2 = Sam2Propagator(
                settings.tracker_model, folder, self.device, self.progress, params
            )
        return Labeller(self.features, sam2, settings.assistant, params)

    @cached_property
    def views(self) -> AugmentedViews:
        config = self.config
        params = config.params.training.views
        return AugmentedViews(config.models, self.features, config.settings.seed, params)

    @cached_property
    def checkpoints(self) -> CheckpointStore:
        config = self.config
        return CheckpointStore(
            config.models,
            config.spellings,
            self.features,
            self.views,
            config.settings,
            self.device,
            self.progress,
            config.params.training,
            config.merges,
        )

    @property
    def has_cache(self) -> bool:
        """Whether it has opened the cache, and nobody has deleted that since."""
        return self._opened and (self.cache.folder / PROJECTION).exists()

    def open_cache(self, last_model: str | None) -> None:
        """Only the engine's own process does this, and before anything else."""
        config, settings = self.config, self.config.settings
        last = compatible(config.models, last_model, self.cache, settings)
        saved = [*filter(None, [last]), Path(settings.model)]
        open_cache(config.clips, self.cache, settings, self._detector, saved, self.progress)
        self._opened = True

    def _detector(self) -> Detector:
        key = self.config.settings.model, self.device
        if key not in self._detectors:
            self._detectors.clear()
            self._detectors[key] = OptimisedDetector(load_network(*key, self.progress))
        return self._detectors[key]
