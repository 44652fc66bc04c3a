"""The outcome of one check."""

from collections.abc import Callable
from dataclasses import dataclass

from exchange.errors import IsaError, explain


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    message: str
    """What was found, and for a fault its remedy."""


def check(name: str, probe: Callable[[], str]) -> Finding:
    """`probe` says what it found, or raises."""
    try:
        return Finding(name, True, probe())
    except (IsaError, OSError) as error:
        return Finding(name, False, explain(error))
    except Exception as error:  # a broken install or driver can fail in any way at all
        remedy = "Install isa again, in a new environment."
        return Finding(name, False, f"{type(error).__name__}: {error}. {remedy}")
