"""`export --format model`: the adapted detector, as a folder that `--model` takes."""

import shutil
from pathlib import Path

import torch

from exchange.errors import IsaError
from isa_core.api.export.target import Target
from isa_core.detection.cache import read_projection
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.detectors.names import DETECTOR
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace
from isa_core.training import holdout
from isa_core.training.card import is_intact, read_card, saving


def write_model(workspace: Workspace, target: Target, progress: Progress) -> list[str]:
    """The latest model, with the detector that its heads read. Returns its classes."""
    model = workspace.settings().model
    target.check_folder(has_media=False)
    saved = _latest(workspace)
    with target.folder() as folder:
        while True:
            try:
                shutil.copytree(saved, folder, dirs_exist_ok=True)
            except OSError:
                if _latest(workspace) == saved:
                    raise
            if (latest := _latest(workspace)) == saved:
                break
            saved = latest  # a running engine has replaced it meanwhile
        (folder / holdout.FILE).unlink(missing_ok=True)
        card, classes = read_card(folder), workspace.classes()
        names = ["" if n in classes.retired else name for n, name in enumerate(classes.names)]
        card.model_copy(update={"classes": names[: len(card.classes)]}).write(folder)
        tuned = (folder / DETECTOR).exists()
        detector = str(folder / DETECTOR) if tuned else model
        network = load_network(detector, torch.device("cpu"), progress)
        if tuned:  # classes may have been renamed since
            now = dict(zip(card.classes, names, strict=False))
            network = network.with_labels([now.get(label, "") for label in network.labels])
        elif not ((projection := read_projection(folder)) and projection.suits(network)):
            raise IsaError(
                f"{model}: this is not the detector that the session's model was trained on. Set "
                "`model` in isa.toml back, or export after the next round."
            )
        shutil.rmtree(folder / DETECTOR, ignore_errors=True)
        with saving(target.path):
            network.save(folder / DETECTOR)
    return list(filter(None, names[: len(card.classes)]))


def _latest(workspace: Workspace) -> Path:
    with workspace.reading() as tables:
        trained = tables.labels.trained()
    if not (name := trained and trained.model):
        raise IsaError(
            f"{workspace.root}: no model has been trained yet. Submit a round and run isa step."
        )
    if not is_intact(folder := workspace.models / name):
        raise IsaError(f"{folder}: missing or damaged. `isa auto` trains it again.")
    return folder
