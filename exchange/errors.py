"""The one kind of error that users are meant to see."""


class IsaError(Exception):
    """A fault whose message names the file, the cause and the remedy."""


class BadFile(IsaError):
    """Raised by code that sees only a file's content. The caller adds the file's name."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        """A `remedy` is given apart where the app has buttons for it."""
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy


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
