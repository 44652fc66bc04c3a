"""Edits in the open round's folder that are saved, and not handed in."""

import contextlib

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
    with workspace.reading() as tables:
        sent = tables.sent()
    judge, drafts = Judge(workspace, ledger, sent), dict[FrameKey, Boxes]()
    for path in workspace.folder(round_.number).inventory().in_place:
        # A draft may be caught in mid-save, and is judged when it is handed in.
        with contextlib.suppress(BadFile):
            parcel = Parcel.read(path)
            if digest(parcel.content) not in sent:
                drafts |= judge.drafts(returns.parse(parcel).members)
    return drafts
