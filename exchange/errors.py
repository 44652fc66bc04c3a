"""The one kind of error that users are meant to see."""


class IsaError(Exception):
    """A fault whose message names the file, the cause and the remedy."""


class BadFile(IsaError):
    """Raised by code that sees only a file's content. The caller adds the file's name."""
