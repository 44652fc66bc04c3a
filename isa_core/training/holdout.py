"""What the model made of each image before it was trained on it.

A model is nearly always right about its own lessons. Only these earlier guesses say how it will do
on the next image.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save_file

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey

FILE = "trials.safetensors"
MOST = 1000
"""Older trials are of a model that is long gone."""

HoldoutPredictions = Mapping[FrameKey, Boxes | None]
"""Oldest first. None where there was no model yet, or the guess is no longer kept."""


def save_holdout(holdout: HoldoutPredictions, folder: Path) -> None:
    forgotten = len(holdout) - MOST
    kept = {n: b for n, b in enumerate(holdout.values()) if b is not None and n >= forgotten}
    boxes = Boxes.concat(guess.but(frame=number) for number, guess in kept.items())
    arrays = {"xyxy": boxes.xyxy, "label": boxes.label, "score": boxes.score, "frame": boxes.frame}
    arrays |= {"keys": np.array(list(holdout), np.int64), "kept": np.array(list(kept), np.int64)}
    save_file(arrays, folder / FILE)


def load_holdout(folder: Path) -> HoldoutPredictions:
    arrays = load((folder / FILE).read_bytes())
    keys, kept = arrays.pop("keys").tolist(), set(arrays.pop("kept").tolist())
    guesses = Boxes.of(**arrays).by_frame(len(keys))
    return {FrameKey(*key): guesses[n] if n in kept else None for n, key in enumerate(keys)}
