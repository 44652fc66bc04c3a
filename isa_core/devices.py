"""Choosing where torch runs."""

import psutil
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


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.get_num_threads()} threads)" if device.type == "cpu" else str(device)


def memory_of(device: torch.device) -> tuple[int, int]:
    """Bytes that this process holds on the device, and that the device has."""
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        return torch.cuda.memory_reserved(device), total
    if device.type == "mps":
        return torch.mps.driver_allocated_memory(), torch.mps.recommended_max_memory()
    return psutil.Process().memory_info().rss, psutil.virtual_memory().total
