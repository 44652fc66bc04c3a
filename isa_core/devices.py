"""Choosing the torch device, and helpers that depend on it."""

import ctypes
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
import torch

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.words import counted
from isa_core.faults import device_faults

_UNSUPPORTED = re.compile(
    r"no kernel image|ARCH_MISMATCH|not compatible with|unable to find an engine"
)
"""What CUDA and cuDNN say of a card that they were not built for."""
_CPU_INFO = Path("/proc/cpuinfo")
_IS_GLIBC = platform.libc_ver()[0] == "glibc"


def choose_device(name: str, say: Callable[[str], None] = lambda _: None) -> torch.device:
    """`auto` is the first GPU that works, else MPS, else the CPU. It `say`s why it passes one over.

    A GPU becomes this thread's current one.
    """
    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    wanted = [own for own in present if name in ("auto", own, own.partition(":")[0])]
    if not wanted:
        raise IsaError(
            f"This machine has no device {name!r}. Set --device, or `device` in isa.toml, to "
            f"one of: auto, {', '.join(present)}."
        )
    for device in map(torch.device, wanted):
        if not (cause := device.type == "cuda" and _why_unusable(device)):
            break
        if str(device) == wanted[-1]:
            raise IsaError(f'{device} cannot be used: {cause} Or set `device` to "cpu".')
        say(f"{device} is not used: {cause}")
    if device.type == "cpu":
        _reuse_freed_memory()
    return device


@device_faults()
def _why_unusable(device: torch.device) -> str | None:
    """torch also counts cards that it cannot run on. A fault that may pass is raised instead."""
    built = f"torch {torch.__version__} is built for"
    if not torch.cuda.is_available():
        return (
            f"{built} CUDA {torch.version.cuda}, which this machine's NVIDIA driver does not run. "
            "Update the driver, or install a torch for the CUDA version that nvidia-smi shows."
        )
    try:
        torch.cuda.set_device(device)
        ones = torch.ones(1, 8, 8, 8, device=device)
        torch.conv2d(ones, ones).item()
    except RuntimeError as error:
        if not _UNSUPPORTED.search(str(error)):
            raise
        major, minor = torch.cuda.get_device_capability(device)
        return (
            f"the {torch.cuda.get_device_name(device)} has the architecture sm_{major}{minor}, and "
            f"{built} {', '.join(torch.cuda.get_arch_list())}. Install a torch that supports it."
        )
    return None


def _reuse_freed_memory() -> None:
    """glibc returns each feature map's memory to the system, and faulting it in again takes a
    sixth of a scan. The numbers are M_MMAP_THRESHOLD and M_TRIM_THRESHOLD of mallopt(3)."""
    if _IS_GLIBC:
        for parameter, size in ((-3, 32 << 20), (-1, 256 << 20)):
            ctypes.CDLL(None).mallopt(parameter, size)


def release_memory(device: torch.device) -> None:
    """Gives back what the allocators have kept for reuse, so that other programs can have it."""
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@cache
def quick_precision(device: torch.device) -> torch.dtype:
    """A CPU with bfloat16 instructions runs convolutions twice as fast with them."""
    native = device.type == "cpu" and _CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text()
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
