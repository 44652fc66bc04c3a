"""Creating a session. Everything is checked before anything is written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from exchange.errors import IsaError
from exchange.instructions import read_guide
from exchange.words import counted
from isa_core.api.decisions.decider import guide_decision
from isa_core.api.lookups import check_session_path
from isa_core.detection.class_names import counterparts, find_labels, split_pairs
from isa_core.detection.detectors.names import is_adapted
from isa_core.media.clip import Clip
from isa_core.media.discovery import find_footage
from isa_core.media.excerpts import Selection
from isa_core.media.omissions import Omissions
from isa_core.media.sources import describe_clip, index_clips
from isa_core.progress import Progress
from isa_core.settings import BATCH_STRATEGIES, Settings, make_settings
from isa_core.store.classes import check_names
from isa_core.store.workspace import Workspace
from isa_core.training.card import read_card

_CLIPS_LISTED = 20


class Plan(NamedTuple):
    classes: list[str]
    known_as: list[list[str]]
    """For each class, the model's names for it."""
    clips: list[Clip]
    settings: Settings
    forecast: str
    omissions: Omissions


def create_workspace(
    root: Path,
    footage: Selection,
    classes: Sequence[str] | None,
    guide: Path | None,
    values: dict[str, Any],
    progress: Progress,
) -> Workspace:
    check_session_path(root)
    rules = guide and guide_decision(guide, read_guide(guide))
    plan = make_plan(root, footage, classes, values, progress)
    names, known_as, clips, settings, forecast, omissions = plan
    workspace = Workspace.create(root, names, clips, settings)
    with workspace.writing() as tables:
        for event in omissions.events():
            tables.log(event)
        if rules:
            tables.add_decision(rules, None)
    for number, clip in enumerate(clips):
        if number < _CLIPS_LISTED or (clip.is_folder and not clip.tracked):
            progress.say(describe_clip(clip, judged=footage.folders is None))
    for name, labels in zip(names, known_as, strict=True):
        known = f"the detector knows it as {' and '.join(map(repr, labels))}"
        new = "new to the detector, so it is learnt from the first corrections"
        progress.say(f"Class {name!r}: {known if labels else new}.")
    frames = sum(map(len, clips))
    size = f"{counted(frames, 'frame')} in {counted(len(clips), 'source')}"
    progress.say(f"Made {root}: {size}. It ends {settings.goal(frames)}.")
    progress.say(forecast)
    if unused := len(omissions.faults) + len(omissions.skipped):
        progress.say(f"Not used: {counted(unused, 'file')}, named in `isa log`.")
    return workspace


def make_plan(
    root: Path,
    footage: Selection,
    classes: Sequence[str] | None,
    values: dict[str, Any],
    progress: Progress,
) -> Plan:
    """An exported model brings its classes and its resolution, unless others are given."""
    settings, trained = _settings(values), []
    if is_adapted(settings.model):
        card = read_card(Path(settings.model))
        settings = _settings({"max_side": card.max_side, "tiles": card.tiles} | values)
        trained = card.classes
    names = check_names(trained if classes is None else classes)
    paths = find_footage(footage.sources, progress, omissions := Omissions())
    clips = index_clips(paths, footage.folders, progress, (), omissions, footage.excerpt)

    from isa_core.detection.detectors.inference import OptimisedDetector
    from isa_core.detection.forecast import forecast  # torch, only after the footage is checked
    from isa_core.engine.preflight import check_models

    network = check_models(settings, progress)
    names, pairs = split_pairs(names, network.labels)
    names = check_names(names)
    settings = settings.model_copy(update={"detected_as": (*settings.detected_as, *pairs)})
    in_detector = find_labels([[name] for name in names], network.labels, settings.detected_as)
    matches = zip(counterparts(names, trained), in_detector, strict=True)
    known_as = [
        list(dict.fromkeys([trained[n] for n in own] or [network.labels[n] for n in base]))
        for own, base in matches
    ]
    costs = forecast(root, clips, OptimisedDetector(network), network.device, settings)
    return Plan(names, known_as, clips, settings, costs, omissions)


def _settings(values: dict[str, Any]) -> Settings:
    """Paths are made absolute, since the next step may run in another folder."""
    paths = {key: str(values[key]) for key in ("model", "tracker_model") if key in values}
    paths |= {key: str(Path(p).resolve()) for key, p in paths.items() if p and Path(p).exists()}
    settings = make_settings(values | paths)
    if "order" in values and settings.strategy not in BATCH_STRATEGIES:
        raise IsaError(
            f"The strategy {settings.strategy} has an order of its own. Leave out --order, or "
            f"choose the strategy {' or '.join(BATCH_STRATEGIES)}."
        )
    return settings
