"""Choosing where torch runs."""

import torch

from exchange.errors import IsaError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA or MPS when present, else the CPU."""
    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise IsaError(
            f"This machine has no device {name!r}. Set --device, or `device` in isa.toml, to "
            f"one of: auto, {', '.join(present)}."
        )
    return torch.device(wanted)
