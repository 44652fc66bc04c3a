"""`pack`: the open round as a zip."""

import hashlib
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from exchange.pack import write_pack
from isa_core.api.export.outputs import unused_path
from isa_core.api.export.target import Target
from isa_core.progress import Progress
from isa_core.review.requests import publish
from isa_core.store.workspace import Workspace


def pack_round(
    workspace: Workspace,
    target: Path | None,
    annotator: str | None,
    progress: Progress,
    force: bool,
) -> Path:
    state = workspace.state()
    round_ = state.open_round
    if not (round_ and round_.published):
        raise IsaError(
            f"{workspace.root}: no round is open, so there is nothing to pack. See `isa status`."
        )
    round_.check_share(annotator)
    folder = workspace.folder(round_.number)
    if target is None:  # an existing zip of this name may have come back with corrections
        name = "-".join(filter(None, (workspace.root.name, folder.path.name, annotator)))
        target = unused_path(Path(f"{name}.zip"))
    output = Target.of(workspace, target, force)
    output.check_file("round.zip")
    if not workspace.engine_is_running():  # a running engine restores missing files itself
        publish(workspace, state, progress)
    with output.file() as draft:
        write_pack(draft, folder.share(annotator).path, workspace.exchange)
        with draft.open("rb") as pack:
            digest = hashlib.file_digest(pack, "sha256").hexdigest()
    # If it comes back as it is, its drafts are not submitted. Anyone who may read may pack.
    with suppress(IsaError), workspace.writing() as tables:
        tables.add_sent([digest])
    return target
