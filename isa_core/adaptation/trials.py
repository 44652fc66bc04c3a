"""What the model made of each picture before it was trained on it.

A model is nearly always right about its own lessons. Only these earlier guesses say how it will do
on the next picture.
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

Trials = Mapping[FrameKey, Boxes | None]
"""Oldest first. None where there was no model yet, or the guess is no longer kept."""


def save_trials(trials: Trials, folder: Path) -> None:
    forgotten = len(trials) - MOST
    kept = {n: b for n, b in enumerate(trials.values()) if b is not None and n >= forgotten}
    boxes = Boxes.concat(guess.but(frame=number) for number, guess in kept.items())
    arrays = {"xyxy": boxes.xyxy, "label": boxes.label, "score": boxes.score, "frame": boxes.frame}
    arrays |= {"keys": np.array(list(trials), np.int64), "kept": np.array(list(kept), np.int64)}
    save_file(arrays, folder / FILE)


def load_trials(folder: Path) -> Trials:
    arrays = load((folder / FILE).read_bytes())
    keys, kept = arrays.pop("keys").tolist(), set(arrays.pop("kept").tolist())
    guesses = Boxes.of(**arrays).by_frame(len(keys))
    return {FrameKey(*key): guesses[n] if n in kept else None for n, key in enumerate(keys)}
