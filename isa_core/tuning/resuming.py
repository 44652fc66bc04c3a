"""A training's state on disk, so that a stop or a crash costs a minute or two at most."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import nn

from exchange.files import replacing
from isa_core.adaptation.storage import saving


def save_state(
    path: Path, step: int, module: nn.Module, optimiser: torch.optim.Optimizer | None
) -> None:
    state = {f"module/{name}": value for name, value in module.state_dict().items()}
    for place, own in (optimiser.state_dict()["state"] if optimiser else {}).items():
        state |= {f"{place}/{name}": value for name, value in own.items()}
    # The copies also part tied weights, which safetensors refuses.
    plain = torch.contiguous_format
    state = {name: value.to("cpu", memory_format=plain, copy=True) for name, value in state.items()}
    path.parent.mkdir(exist_ok=True)
    with saving(path.parent), replacing(path) as draft:
        save_file(state | {"step/": torch.tensor(step)}, draft)


def load_state(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Returns the steps that were done: 0 if the file is missing or of no use."""
    parts: dict[str, dict[str, torch.Tensor]] = {}
    try:
        for key, value in load(path.read_bytes()).items():
            owner, _, name = key.partition("/")
            parts.setdefault(owner, {})[name] = value
    except (FileNotFoundError, SafetensorError):
        return 0
    step, weights = int(parts.pop("step")[""]), parts.pop("module")
    shapes = ({k: v.shape for k, v in state.items()} for state in (weights, module.state_dict()))
    if next(shapes) != next(shapes):
        return 0
    module.load_state_dict(weights)
    moments = {int(place): own for place, own in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return step
