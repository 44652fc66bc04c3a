"""The model that a round goes on from, and its place in `models/`.

A model's folder holds its card, and either its heads with the projection that they read, or a
whole detector. An exported model is such a folder with the detector always in it.
"""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from exchange.files import digest
from isa_core.detection.cache import PROJECTION, FeatureCache, read_projection
from isa_core.detection.class_names import find_labels
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.detectors.names import DETECTOR, is_adapted
from isa_core.detection.features import FeatureSource
from isa_core.faults import file_faults
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training import heads
from isa_core.training.card import Card, folder_checksum, is_whole, read_card, saving
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.finetune import FineTuneJob
from isa_core.training.finetuned_model import FineTunedModel
from isa_core.training.holdout import HoldoutPredictions, load_holdout, save_holdout
from isa_core.training.model import Model
from isa_core.training.recurrent import TrainingResult

_CLIP_FRAMES = 160
_FEWEST_FRAMES = 16
_MOST_BYTES = 450e6
"""Of the features that are trained on. Their targets take about as much again."""


class Start(NamedTuple):
    model: Model
    ensemble: Ensemble
    """For footage of which nothing is reviewed."""
    holdout: HoldoutPredictions
    goes_on: bool = False


@dataclass(frozen=True)
class CheckpointStore:
    folder: Path
    last: Path | None
    """The model that made the present labels, if it is of the present settings."""
    spellings: Sequence[Sequence[str]]
    features: FeatureSource
    settings: Settings
    device: torch.device
    progress: Progress
    delegate: Callable[[FineTuneJob], None] = lambda _: None

    def start(self, revision: int, goes_on: bool, quietly: bool = False) -> Start:
        """The last model if it `goes_on` and is whole, or else what `--model` names."""
        known = find_labels(self.spellings, self.features.projection.labels)
        sure = self.settings.assistant.score_threshold
        if goes_on and (last := self.last):
            if is_whole(last) and (self.settings.train == "full" or self._has_our_features(last)):
                model, holdout = self._resumed(last, known, revision)
                return Start(model, Ensemble.untested(known, None, sure), holdout, True)
            if not quietly:
                self.progress.say(f"{last} is of no use any more, so it is trained anew.")
        if is_adapted(self.settings.model):
            return self._exported(Path(self.settings.model), known, revision)
        model = self._load(None, [], known, revision)
        return Start(model, Ensemble.untested(known, None, sure), {})

    def restore(self, name: str | None, ensembles: bytes) -> Ensembles | None:
        """With the model that was put under this `name`, if it is whole and suits the settings."""
        start = self.start(0, goes_on=True, quietly=True)
        if name and not start.goes_on:
            return None
        return Ensembles.restore(ensembles, replace(start.ensemble, model=start.model))

    def put(self, model: Model, outcome: TrainingResult, revision: int) -> str | None:
        """Returns its folder's name. It counts once the database names it."""
        if not model.knows.any():
            return None
        cache, folder = self.features.cache, self.folder / "model-draft"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with saving(folder):
            model.save(folder)
            save_holdout(outcome.holdout, folder)
        if not model.replaces_detector:
            shutil.copyfile(cache.folder / PROJECTION, folder / PROJECTION)
        ensemble = outcome.ensembles.for_images if outcome.holdout else outcome.ensembles.for_clips
        Card(
            classes=[name for name, *_ in self.spellings],
            max_side=self.settings.max_side,
            tiles=self.settings.tiles,
            trust=ensemble.detector_weight.tolist(),
            thresholds=[_rounded(threshold) for threshold in ensemble.thresholds.tolist()],
            merit=ensemble.detector_f1.round(3).tolist(),
        ).write(folder)
        name = f"{prefix(cache, self.settings)}{revision:06d}-{folder_checksum(folder)}"
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return folder.rename(self.folder / name).name

    def clear(self, but: str | None) -> None:
        for path in self.folder.glob("tuning-*.safetensors"):
            path.unlink()
        for path in (*self.folder.glob("model-*"), *self.folder.glob("tuning-*")):
            if path.name != but:
                shutil.rmtree(path)

    def _has_our_features(self, folder: Path) -> bool:
        return bool((own := read_projection(folder)) and own.equals(self.features.projection))

    def _resumed(
        self, folder: Path, known: list[list[int]], revision: int
    ) -> tuple[Model, HoldoutPredictions]:
        """Its files are as they were written, so no fault in loading them means damage."""
        remedy = "It is kept. Run this again, or delete that folder to train a new one."
        with file_faults(lambda cause: f"{folder}: cannot be loaded ({cause}). {remedy}"):
            saved = len(read_card(folder).classes)
            columns = [label if label < saved else None for label in range(len(known))]
            return self._load(folder, columns, known, revision), load_holdout(folder)

    def _exported(self, folder: Path, known: list[list[int]], revision: int) -> Start:
        card, sure = read_card(folder), self.settings.assistant.score_threshold
        columns = [own[0] if own else None for own in find_labels(self.spellings, card.classes)]
        has_heads = heads.are_in(folder)
        uses_heads = has_heads and self.settings.train == "head"
        with exported_faults(folder):
            if uses_heads and not self._has_our_features(folder):
                raise ValueError("its heads were trained on another detector's features")
            model = self._load(folder if uses_heads else None, columns, known, revision)
        ensemble = Ensemble.untested(known, model, sure)
        if uses_heads or not has_heads:
            trust, thresholds, merit = (
                np.array([usual if column is None else saved[column] for column in columns])
                for saved, usual in ((card.trust, 1.0), (card.thresholds, sure), (card.merit, 1.0))
            )
            ensemble = replace(
                ensemble, thresholds=thresholds, detector_f1=merit
            ).with_detector_weight(trust)
        return Start(model, ensemble, {})

    def _load(
        self, saved: Path | None, columns: list[int | None], known: list[list[int]], revision: int
    ) -> Model:
        if self.settings.train == "full":
            return self._tuned(saved, sum(column is not None for column in columns), revision)
        images = not all(clip.tracked for clip in self.features.clips)
        fitting = max(_FEWEST_FRAMES, int(_MOST_BYTES / np.concatenate(self.features.sizes).mean()))
        model = heads.Heads(
            "images" if images else "clips",
            self.features.get,
            np.array([not columns for columns in known]),
            fitting if images else min(fitting, _CLIP_FRAMES),
            self.settings.training.steps,
            self.device,
            self.progress,
        )
        if saved:
            found, model.embeddings = heads.read_heads(saved, columns)
            model.by_level = {level: head.to(self.device) for level, head in found.items()}
        return model

    def _tuned(self, saved: Path | None, classes: int, revision: int) -> Model:
        source = str(saved / DETECTOR) if saved else self.settings.model
        network = load_network(source, self.device, self.progress)

        def state_for(seed: int) -> Path:
            what = self.features.cache.key, revision, seed, self.settings.training, self.spellings
            return self.folder / f"tuning-{digest(repr(what).encode())[:16]}.safetensors"

        clips, settings = self.features.clips, self.settings
        return FineTunedModel(
            network,
            classes,
            self.spellings,
            clips,
            settings,
            state_for,
            self.delegate,
            self.progress,
        )


def exported_faults(folder: Path) -> AbstractContextManager[None]:
    return file_faults(lambda cause: f"{folder}: this model is damaged ({cause}). Export it again.")


def _rounded(threshold: float) -> float:
    """Never onto 0 or 1, which no threshold may be."""
    return short if 0 < (short := float(np.round(threshold, 3))) < 1 else threshold


def prefix(cache: FeatureCache, settings: Settings) -> str:
    """Of the folders of the models that suit these settings."""
    return f"model-{cache.key}-{settings.train}-"
