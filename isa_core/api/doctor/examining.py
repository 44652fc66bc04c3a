"""All the checks, in order."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from isa_core.api.doctor.findings import Finding, check
from isa_core.progress import Progress
from isa_core.settings import make_settings, read_settings
from isa_core.store.workspace import SETTINGS, check_is_session


def examine(
    session: str | PathLike[str] | None = None,
    *,
    rebuild: bool = False,
    progress: Progress | None = None,
    **settings: str,
) -> Iterator[Finding]:
    """Of the session if there is one, and then of this machine with its settings or the given.

    With `rebuild`, a damaged database or journal is first made again from the other.
    """
    from isa_core.api.doctor import (
        machine,  # psutil is slow to import
        rebuilding,  # psutil is slow to import
    )
    from isa_core.api.doctor.session import check_session

    progress, chosen = progress or Progress(), make_settings(settings)
    if session is not None:
        check_is_session(root := Path(session))
        if rebuild:
            progress.say(rebuilding.rebuild(root))
        yield from check_session(root, progress)

        def read() -> str:
            nonlocal chosen
            chosen = read_settings(root / SETTINGS, settings)
            return f"{SETTINGS} is in order"

        yield (found := check("settings", read))
        if not found.ok:
            return
    yield from machine.check_machine(chosen, progress)
