"""The model that a round goes on from, and its place in `models/`.

A model's folder holds its card, and either its heads with the projection that they read, or a
whole detector. An exported model is such a folder with the detector always in it.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from exchange.errors import IsaError
from exchange.files import digest
from isa_core.adaptation import heads
from isa_core.adaptation.card import Card, read_card
from isa_core.adaptation.model import Model
from isa_core.adaptation.scoring import Scorer
from isa_core.adaptation.trials import Trials, load_trials, save_trials
from isa_core.detection.cache import PROJECTION, FeatureCache
from isa_core.detection.vocabulary import find_labels
from isa_core.media.clip import Clip
from isa_core.networks.loading import load_network
from isa_core.networks.names import DETECTOR, is_adapted
from isa_core.progress import Progress
from isa_core.rounds.learning import Outcome
from isa_core.settings import Settings

_CLIP_FRAMES = 160
_PICTURE_BYTES = 800e6
"""Both bound the features that are held in memory: at most 5 MB a frame by default."""


class Start(NamedTuple):
    model: Model
    scorer: Scorer
    """For footage of which nothing is reviewed."""
    trials: Trials


@dataclass(frozen=True)
class Shelf:
    folder: Path
    last: Path | None
    """The model that made the present labels, if it is of the present settings."""
    clips: Sequence[Clip]
    spellings: Sequence[Sequence[str]]
    cache: FeatureCache
    settings: Settings
    device: torch.device
    progress: Progress

    def start(self, revision: int, goes_on: bool) -> Start:
        """The last model if it `goes_on` and is whole, or else what `--model` names."""
        known = find_labels(self.spellings, self.cache.labels())
        sure = self.settings.assistant.score_threshold
        if goes_on and self.last:
            try:
                saved, trials = len(read_card(self.last).classes), load_trials(self.last)
                columns = [label if label < saved else None for label in range(len(known))]
                model = self._load(self.last, columns, known, revision)
                return Start(model, Scorer.untested(known, None, sure), trials)
            except (*heads.DAMAGE, IsaError):
                self.progress.say(f"{self.last} is of no use any more, so it is trained anew.")
        if is_adapted(self.settings.model):
            return self._exported(Path(self.settings.model), known, revision)
        model = self._load(None, [], known, revision)
        return Start(model, Scorer.untested(known, None, sure), {})

    def put(self, model: Model, outcome: Outcome, revision: int) -> str | None:
        """Returns its folder's name. It counts once the database names it."""
        if not model.knows.any():
            return None
        folder = self.folder / f"{prefix(self.cache, self.settings)}{revision:06d}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        model.save(folder)
        if not model.replaces_detector:
            shutil.copyfile(self.cache.folder / PROJECTION, folder / PROJECTION)
        save_trials(outcome.trials, folder)
        Card(
            classes=[name for name, *_ in self.spellings],
            max_side=self.settings.max_side,
            trust=outcome.scorer.trust.tolist(),
            thresholds=outcome.scorer.thresholds.round(3).tolist(),
            merit=outcome.scorer.merit.round(3).tolist(),
        ).write(folder)
        return folder.name

    def clear(self, but: str | None) -> None:
        for path in self.folder.glob("tuning-*.safetensors"):
            path.unlink()
        for path in self.folder.glob("model-*"):
            if path.name != but:
                shutil.rmtree(path)

    def _exported(self, folder: Path, known: list[list[int]], revision: int) -> Start:
        card, sure = read_card(folder), self.settings.assistant.score_threshold
        columns = [own[0] if own else None for own in find_labels(self.spellings, card.classes)]
        has_heads = heads.are_in(folder)
        uses_heads = has_heads and self.settings.train == "head"
        try:
            model = self._load(folder if uses_heads else None, columns, known, revision)
        except heads.DAMAGE as error:
            raise IsaError(
                f"{folder}: this model is damaged ({error}). Export it again."
            ) from error
        scorer = Scorer.untested(known, model, sure)
        if uses_heads or not has_heads:
            trust, thresholds, merit = (
                np.array([usual if column is None else saved[column] for column in columns])
                for saved, usual in ((card.trust, 1.0), (card.thresholds, sure), (card.merit, 1.0))
            )
            scorer = replace(scorer, thresholds=thresholds, merit=merit).trusting(trust)
        return Start(model, scorer, {})

    def _load(
        self, saved: Path | None, columns: list[int | None], known: list[list[int]], revision: int
    ) -> Model:
        if self.settings.train == "full":
            return self._tuned(saved, sum(column is not None for column in columns), revision)
        pictures = [clip for clip in self.clips if not clip.tracked]
        capacity = _CLIP_FRAMES
        if pictures:
            capacity = max(capacity, int(_PICTURE_BYTES / self.cache.mean_bytes(pictures)))
        model = heads.Heads(
            "pictures" if pictures else "clips",
            lambda key: self.cache.get(self.clips[key.clip], key.position),
            np.array([not columns for columns in known]),
            capacity,
            self.settings.training.steps,
            self.device,
            self.progress,
        )
        if saved:
            if not self.cache.has_basis_of(saved):
                raise ValueError("its heads were trained on another detector's features")
            found, model.gists = heads.read_heads(saved, columns)
            model.by_level = {level: head.to(self.device) for level, head in found.items()}
        return model

    def _tuned(self, saved: Path | None, classes: int, revision: int) -> Model:
        from isa_core.tuning.tuned import Tuned

        source = str(saved / DETECTOR) if saved else self.settings.model
        network = load_network(source, self.device, self.progress)

        def state_for(seed: int) -> Path:
            what = self.cache.key, revision, seed, self.settings.training, self.spellings
            return self.folder / f"tuning-{digest(repr(what).encode())[:16]}.safetensors"

        clips, settings = self.clips, self.settings
        return Tuned(network, classes, self.spellings, clips, settings, state_for, self.progress)


def prefix(cache: FeatureCache, settings: Settings) -> str:
    """Of the folders of the models that suit these settings."""
    return f"model-{cache.key}-{settings.train}-"
