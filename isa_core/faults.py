"""Telling a fault of the machine, which may pass, from a fault of the file that was being read."""

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from exchange.errors import IsaError, explain, first_line

# Only CUDA's allocator has a type of error for it. The rest raise a `RuntimeError`.
_NO_MEMORY = re.compile(
    r"out ?of ?memory|can('|no)t allocate memory|not enough memory|insufficient memory"
    r"|bad_alloc|_alloc(ation)?_failed",
    re.IGNORECASE,
)
_DEVICE = re.compile(r"(CUDA|cuDNN|HIP) (\w+ )?error|CU[A-Z]+_STATUS_")
_OF_THE_PATH = (None, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)
"""transformers raises an `OSError` with no number for a file that it cannot make sense of."""


def is_out_of_memory(error: BaseException) -> bool:
    """Of the machine or of its GPU."""
    told = not isinstance(error, IsaError) and _NO_MEMORY.search(f"{type(error).__name__} {error}")
    return isinstance(error, MemoryError) or bool(told)


@contextmanager
def device_faults() -> Iterator[None]:
    """Makes an `IsaError` of too little memory, and of a GPU that fails."""
    try:
        yield
    except Exception as error:
        if fault := _of_the_device(error):
            raise fault from error
        raise


@contextmanager
def file_faults(blame: Callable[[str], str]) -> Iterator[None]:
    """Around loading a file, which can fail in any way at all. `blame` makes a message of the
    cause, unless that lies with the machine."""
    try:
        yield
    except IsaError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:  # libraries wrap the errors that they meet
            if fault := _of_the_device(cause):
                raise fault from error
            if isinstance(cause, OSError) and cause.errno not in _OF_THE_PATH:
                raise IsaError(explain(cause)) from error
            cause = cause.__cause__ or cause.__context__
        raise IsaError(blame(first_line(error))) from error


def _of_the_device(error: BaseException) -> IsaError | None:
    cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    if is_out_of_memory(error):
        return IsaError(
            f"Out of memory ({cause}). Nothing is lost. Run this again when other programs have "
            'freed some, or set another `device` in isa.toml, such as "cpu".'
        )
    if isinstance(error, RuntimeError) and _DEVICE.search(cause):
        return IsaError(
            f"The GPU failed ({cause}). Nothing is lost. Run this again, or check it with "
            "isa doctor."
        )
    return None
