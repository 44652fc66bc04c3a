"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class IsaError(Exception):
    """An error whose message names the file, the cause and the remedy."""


class BadFile(IsaError):
    """Raised by code that sees only a file's content. The caller adds the file's name."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return with_remedy(self.cause, self.remedy)


def with_remedy(cause: str, remedy: str) -> str:
    """A remedy of several lines, such as a choice of commands, starts on a line of its own."""
    return ("\n" if "\n" in remedy else " ").join(filter(None, (cause, remedy)))


@contextmanager
def cause_prefix(prefix: str) -> Iterator[None]:
    """Adds context to the cause of a `BadFile`, which keeps its remedy and its class."""
    try:
        yield
    except BadFile as error:
        error.cause = prefix + error.cause
        raise


def explain(error: Exception) -> str:
    """An `IsaError` explains itself. An `OSError` gets its file and a remedy."""
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    remedy = "Check the path, its permissions and the free disk space, and run this again."
    return f"{where}{error.strerror or error}. {remedy}"


def first_line(error: Exception) -> str:
    """Of a library's error, which may run to pages."""
    return str(error).strip().partition("\n")[0]
