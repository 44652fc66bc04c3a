"""Telling transient faults of the machine from faults of the file that was being read."""

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from exchange.errors import IsaError, explain, first_line

# Only CUDA's allocator has an exception type for it. The rest raise a `RuntimeError`.
_NO_MEMORY = re.compile(
    r"out ?of ?memory|can('|no)t allocate memory|not enough memory|insufficient memory"
    r"|bad_alloc|_alloc(ation)?_failed",
    re.IGNORECASE,
)
_DEVICE = re.compile(r"(CUDA|cuDNN|HIP) (\w+ )?error|CU[A-Z]+_STATUS_")
_PATH_ERRNOS = (None, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)
"""transformers raises an `OSError` with no number for a file that it cannot make sense of."""


def is_out_of_memory(error: BaseException) -> bool:
    """Of the machine or of its GPU."""
    matches = _NO_MEMORY.search(f"{type(error).__name__} {error}") is not None
    return isinstance(error, MemoryError) or (matches and not isinstance(error, IsaError))


@contextmanager
def device_faults() -> Iterator[None]:
    """Makes an `IsaError` of too little memory, and of a GPU that fails."""
    try:
        yield
    except Exception as error:
        if fault := _device_fault(error):
            raise fault from error
        raise


@contextmanager
def file_faults(describe: Callable[[str], str]) -> Iterator[None]:
    """Around loading a file, which can fail in any way at all. `describe` turns the cause into
    a message, unless the machine is at fault."""
    try:
        yield
    except IsaError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:  # libraries wrap the errors that they meet
            if fault := _device_fault(cause):
                raise fault from error
            if isinstance(cause, OSError) and cause.errno not in _PATH_ERRNOS:
                raise IsaError(explain(cause)) from error
            cause = cause.__cause__ or cause.__context__
        raise IsaError(describe(first_line(error))) from error


def _device_fault(error: BaseException) -> IsaError | None:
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
