"""Choosing the torch device, and helpers that depend on it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.words import counted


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
    if wanted == "cpu":
        _reuse_freed_memory()
    return torch.device(wanted)


def _reuse_freed_memory() -> None:
    """glibc returns each feature map's memory to the system, and faulting it in again takes a
    sixth of a scan. The numbers are M_MMAP_THRESHOLD and M_TRIM_THRESHOLD of mallopt(3)."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in ((-3, 32 << 20), (-1, 256 << 20)):
            ctypes.CDLL(None).mallopt(parameter, size)


@cache
def quick_precision(device: torch.device) -> torch.dtype:
    """A CPU with bfloat16 instructions runs convolutions twice as fast with them."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's layers draw from its global generator, whose state is restored on exit."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def upload(array: Array, device: torch.device) -> torch.Tensor:
    """To a GPU through pinned memory, so that the caller need not wait for the copy."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    threads = counted(torch.get_num_threads(), "thread")
    return f"cpu ({threads})" if device.type == "cpu" else str(device)


def memory_of(device: torch.device) -> tuple[int, int]:
    """Bytes that this process holds on the device, and that the device has."""
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        return torch.cuda.memory_reserved(device), total
    if device.type == "mps":
        return torch.mps.driver_allocated_memory(), torch.mps.recommended_max_memory()
    return psutil.Process().memory_info().rss, psutil.virtual_memory().total
