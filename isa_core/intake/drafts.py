"""Edits in the open round's folder that are saved, and not handed in."""

import contextlib

from exchange import returns
from exchange.errors import BadFile
from exchange.files import digest
from exchange.parcel import Parcel
from isa_core.intake.statements import Judge
from isa_core.media.clip import FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Round
from isa_core.store.workspace import Workspace


def find_drafts(workspace: Workspace, ledger: Ledger, round_: Round) -> set[FrameKey]:
    """As the files are now, with or without an engine running."""
    judge, drafts = Judge(workspace, ledger), set[FrameKey]()
    for path in workspace.folder(round_.number).inventory().in_place:
        # A draft may be caught in mid-save, and is judged when it is handed in.
        with contextlib.suppress(BadFile):
            parcel = Parcel.read(path)
            with workspace.reading() as tables:
                untouched = tables.was_sent(digest(parcel.content))
            if not untouched:
                drafts |= judge.drafts(returns.parse(parcel).members)
    return drafts
