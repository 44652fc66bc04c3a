"""What is saved in a round's folder, and not handed in."""

import contextlib
from collections.abc import Iterator

from exchange import returns
from exchange.boxes import Boxes
from exchange.errors import BadFile
from exchange.files import digest
from exchange.parcel import Parcel
from isa_core.intake.statements import Judge
from isa_core.media.clip import FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Round
from isa_core.store.workspace import Workspace


def find_drafts(workspace: Workspace, ledger: Ledger, round_: Round) -> dict[FrameKey, Boxes]:
    """As the files are now, with or without an engine running."""
    drafts: dict[FrameKey, Boxes] = {}
    for judge, parcel in _saved_files(workspace, ledger, round_):
        with contextlib.suppress(BadFile):
            drafts |= judge.drafts(returns.parse(parcel).members)
    return drafts


def find_saved(workspace: Workspace, ledger: Ledger, round_: Round) -> set[FrameKey]:
    """The frames that an editor has saved, with or without a change."""
    saved: set[FrameKey] = set()
    for judge, parcel in _saved_files(workspace, ledger, round_):
        with contextlib.suppress(BadFile):
            saved |= judge.frames_in(parcel)
    return saved


def _saved_files(
    workspace: Workspace, ledger: Ledger, round_: Round
) -> Iterator[tuple[Judge, Parcel]]:
    """A draft may be caught in mid-save, so its faults are none until it is handed in."""
    with workspace.reading() as tables:
        sent = tables.sent()
        ingested = {file.digest for file in tables.returns() if file.role == "return"}
    judge = Judge(workspace, ledger, sent)
    for path in workspace.folder(round_.number).inventory().in_place:
        try:
            parcel = Parcel.read(path)
        except BadFile:
            continue
        if digest(parcel.content) not in sent and parcel.digest() not in ingested:
            yield judge, parcel
