"""`pack`: the open round as a zip."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from exchange.pack import write_pack
from isa_core.api.export.target import Target
from isa_core.progress import Progress
from isa_core.review.requests import publish
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def pack_round(
    workspace: Workspace,
    target: Path | None,
    annotator: str | None,
    progress: Progress,
    force: bool,
) -> Path:
    with workspace.reading() as tables:
        state = SessionState.read(tables)
    round_ = state.open_round
    if not (round_ and round_.published):
        raise IsaError(
            f"{workspace.root}: no round is open, so there is nothing to pack. See `isa status`."
        )
    round_.check_share(annotator)
    folder = workspace.folder(round_.number)
    if target is None:
        target = _unused("-".join(filter(None, (workspace.root.name, folder.path.name, annotator))))
    place = Target.of(workspace, target, force)
    place.check_file("round.zip")
    if not workspace.engine_is_running():  # which would see to missing files itself
        publish(workspace, state, progress)
    with place.file() as draft:
        write_pack(draft, folder.share(annotator).path, workspace.exchange)
        with draft.open("rb") as pack:
            digest = hashlib.file_digest(pack, "sha256").hexdigest()
    # If it comes back as it is, its drafts are not submitted. Anyone who may read may pack.
    with suppress(IsaError), workspace.writing() as tables:
        tables.add_sent([digest])
    return target


def _unused(name: str) -> Path:
    """A zip of that name may be the one that came back, with corrections in it."""
    path, copy = Path(f"{name}.zip"), 1
    while os.path.lexists(path):
        copy += 1
        path = Path(f"{name}-{copy}.zip")
    return path
