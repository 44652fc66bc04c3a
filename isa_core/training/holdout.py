"""The model's predictions for each image, made before it was trained on that image.

Scores on training images are too high, so thresholds are fitted to these.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save_file

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey

FILE = "trials.safetensors"
MAX_IMAGES = 1000
"""Images whose predictions are kept. Older ones are from a very different model."""

HoldoutPredictions = Mapping[FrameKey, Boxes | None]
"""Oldest first. None where there was no model yet, or the prediction is no longer kept."""


def save_holdout(holdout: HoldoutPredictions, folder: Path) -> None:
    first = len(holdout) - MAX_IMAGES
    kept = {n: b for n, b in enumerate(holdout.values()) if b is not None and n >= first}
    boxes = Boxes.concat(own.but(frame=number) for number, own in kept.items())
    arrays = {"xyxy": boxes.xyxy, "label": boxes.label, "score": boxes.score, "frame": boxes.frame}
    arrays |= {"keys": np.array(list(holdout), np.int64), "kept": np.array(list(kept), np.int64)}
    save_file(arrays, folder / FILE)


def load_holdout(folder: Path) -> HoldoutPredictions:
    arrays = load((folder / FILE).read_bytes())
    keys, kept = arrays.pop("keys").tolist(), set(arrays.pop("kept").tolist())
    predictions = Boxes.of(**arrays).by_frame(len(keys))
    return {FrameKey(*key): predictions[n] if n in kept else None for n, key in enumerate(keys)}
