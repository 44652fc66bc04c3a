"""Saving and loading the trained model in `models/`.

A model's folder holds its card, and either its heads with the projection that they read, or a
whole detector. An exported model is such a folder with the detector always in it.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch

from isa_core.detection.cache import PROJECTION, FeatureCache, read_projection
from isa_core.detection.class_names import find_labels
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.detectors.names import DETECTOR, is_adapted
from isa_core.detection.features import FeatureSource
from isa_core.faults import file_faults
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training import heads
from isa_core.training.card import Card, folder_checksum, is_intact, read_card, saving
from isa_core.training.crops import CropDescriptors
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.finetuned_model import FineTunedModel
from isa_core.training.holdout import HoldoutPredictions, load_holdout, save_holdout
from isa_core.training.model import Model
from isa_core.training.params import TrainingParams
from isa_core.training.views import AugmentedViews

_MAX_CLIP_FRAMES, _MIN_FRAMES = 160, 16
_MAX_BYTES = 450e6
"""Of the features that heads train on at a time. Their targets take about as much again."""


class TrainedModel(NamedTuple):
    model: Model
    ensembles: Ensembles
    holdout: HoldoutPredictions = MappingProxyType({})
    name: str | None = None
    """Of its folder, once it is saved. One that knows no class is not."""


@dataclass(frozen=True)
class CheckpointStore:
    folder: Path
    spellings: Sequence[Sequence[str]]
    features: FeatureSource
    views: AugmentedViews
    settings: Settings
    device: torch.device
    progress: Progress
    params: TrainingParams
    merges: Mapping[int, int]
    """Classes that were merged, each with the one that took it in."""

    def initial(self) -> TrainedModel:
        """What `--model` names: a pretrained detector with no heads yet, or an exported model."""
        if is_adapted(self.settings.model):
            return self._exported(Path(self.settings.model))
        return TrainedModel(self._load(None, []), self._detector_alone())

    def resume(self, name: str | None, loaded: TrainedModel | None) -> TrainedModel | None:
        """To train on from. It is read from its folder unless it is the `loaded` one."""
        if name and loaded and loaded.name == name:
            return loaded._replace(ensembles=self._detector_alone())
        folder = compatible(self.folder, name, self.features.cache, self.settings)
        if folder and not (loaded := self._read(folder)):
            self.progress.say(f"{folder} is damaged or outdated, so a new model is trained.")
        return loaded if folder else None

    def load(self, name: str | None, ensembles: bytes) -> TrainedModel | None:
        """To label with. None if it is damaged, or does not suit the settings or the classes."""
        folder = compatible(self.folder, name, self.features.cache, self.settings)
        found = folder and self._read(folder) if name else self.initial()
        if not found:
            return None
        restored = Ensembles.restore(
            ensembles, replace(found.ensembles.for_clips, model=found.model)
        )
        if restored and not name:  # nothing was learnt, and the detector may be another by now
            restored = Ensembles(*(replace(e, counterparts=self._counterparts) for e in restored))
        return found._replace(ensembles=restored) if restored else None

    def save(self, trained: TrainedModel, revision: int) -> TrainedModel:
        """It counts once the database has its name."""
        model, ensembles, holdout, _ = trained
        if not model.knows.any():
            return trained
        cache, folder = self.features.cache, self.folder / "model-draft"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with saving(folder):
            model.save(folder)
            save_holdout(holdout, folder)
        if not model.replaces_detector:
            shutil.copyfile(cache.folder / PROJECTION, folder / PROJECTION)
        ensemble = ensembles.for_images if holdout else ensembles.for_clips
        Card(
            classes=[name for name, *_ in self.spellings],
            max_side=self.settings.max_side,
            tiles=self.settings.tiles,
            trust=ensemble.detector_weight.tolist(),
            thresholds=[_rounded(threshold) for threshold in ensemble.thresholds.tolist()],
            merit=ensemble.detector_f1.round(3).tolist(),
        ).write(folder)
        name = f"{_prefix(cache, self.settings)}{revision:06d}-{folder_checksum(folder)}"
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return trained._replace(name=folder.rename(self.folder / name).name)

    def clear(self, but: str | None) -> None:
        for path in self.folder.glob("tuning-*.safetensors"):
            path.unlink()
        for path in (*self.folder.glob("model-*"), *self.folder.glob("tuning-*")):
            if path.name != but:
                shutil.rmtree(path)

    @property
    def _counterparts(self) -> list[list[int]]:
        labels = self.features.projection.labels
        found = find_labels(self.spellings, labels, self.settings.detected_as)
        for old, new in self.merges.items():
            found[old], found[new] = [], sorted({*found[old], *found[new]})
        return found

    def _detector_alone(self) -> Ensembles:
        threshold = self.settings.assistant.score_threshold
        alone = Ensemble.uncalibrated(self._counterparts, None, threshold, self.params)
        return Ensembles(alone, alone)

    def _has_our_features(self, folder: Path) -> bool:
        return bool((own := read_projection(folder)) and own.equals(self.features.projection))

    def _read(self, folder: Path) -> TrainedModel | None:
        """With the checksum right, a fault in loading it is the machine's, and never damage."""
        if not (
            is_intact(folder) and (self.settings.train == "full" or self._has_our_features(folder))
        ):
            return None
        remedy = "It is kept. Run this again, or delete that folder to train a new one."
        with file_faults(lambda cause: f"{folder}: cannot be loaded ({cause}). {remedy}"):
            saved = len(read_card(folder).classes)
            columns = [label if label < saved else None for label in range(len(self.spellings))]
            model, holdout = self._load(folder, columns), load_holdout(folder)
        return TrainedModel(model, self._detector_alone(), holdout, folder.name)

    def _exported(self, folder: Path) -> TrainedModel:
        card, default = read_card(folder), self.settings.assistant.score_threshold
        columns = [own[0] if own else None for own in find_labels(self.spellings, card.classes)]
        has_heads = heads.has_saved_heads(folder)
        uses_heads = has_heads and self.settings.train == "head"
        with exported_faults(folder):
            if uses_heads and not self._has_our_features(folder):
                raise ValueError("its heads were trained on another detector's features")
            model = self._load(folder if uses_heads else None, columns)
        ensemble = Ensemble.uncalibrated(self._counterparts, model, default, self.params)
        if uses_heads or not has_heads:
            weight, thresholds, f1 = (
                np.array([usual if column is None else saved[column] for column in columns])
                for saved, usual in (
                    (card.trust, 1.0),
                    (card.thresholds, default),
                    (card.merit, 1.0),
                )
            )
            ensemble = replace(ensemble, thresholds=thresholds, detector_f1=f1)
            ensemble = ensemble.with_detector_weight(weight)
        return TrainedModel(model, Ensembles(ensemble, ensemble))

    def _load(self, saved: Path | None, columns: list[int | None]) -> Model:
        """`columns` has each class's index among the `saved` model's."""
        clips, settings = self.features.clips, self.settings
        if settings.train == "full":
            source = str(saved / DETECTOR) if saved else settings.model
            network = load_network(source, self.device, self.progress)
            trained = sum(column is not None for column in columns)
            return FineTunedModel(
                network,
                trained,
                self.spellings,
                clips,
                settings,
                self.folder,
                self.progress,
                params=self.params,
            )
        images = not all(clip.tracked for clip in clips if len(clip))
        fitting = max(_MIN_FRAMES, int(_MAX_BYTES / np.concatenate(self.features.sizes).mean()))
        model = heads.Heads(
            "images" if images else "clips",
            self.features.get,
            np.array([not labels for labels in self._counterparts]),
            fitting if images else min(fitting, _MAX_CLIP_FRAMES),
            settings.training.steps,
            self.device,
            self.progress,
            params=self.params,
            views_of=self.views.samples,
        )
        if not self.features.resolution.fixed_size:  # or each crop would cost a whole image
            model.crops = CropDescriptors(self.folder, self.features, self.params.crops)
        if saved:
            model.load(saved, columns)
        return model


def compatible(
    models: Path, name: str | None, cache: FeatureCache, settings: Settings
) -> Path | None:
    """The folder of the model with this name, if it was trained with these settings."""
    return models / name if name and name.startswith(_prefix(cache, settings)) else None


def exported_faults(folder: Path) -> AbstractContextManager[None]:
    return file_faults(lambda cause: f"{folder}: this model is damaged ({cause}). Export it again.")


def _rounded(threshold: float) -> float:
    """Never onto 0 or 1, which no threshold may be."""
    return short if 0 < (short := float(np.round(threshold, 3))) < 1 else threshold


def _prefix(cache: FeatureCache, settings: Settings) -> str:
    return f"model-{cache.key}-{settings.train}-"
