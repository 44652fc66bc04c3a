"""Which untouched frames of a round need confirmation before their proposals are accepted."""

from typing import NamedTuple

from exchange.editors import EDITORS
from exchange.errors import IsaError
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.review.drafts import find_saved
from isa_core.store.records import ACCEPTANCES, Round
from isa_core.store.workspace import Workspace


class NeedsConfirmation(IsaError):
    """Submitting would accept proposals that nobody may have checked."""

    def __init__(self, cause: str, round: int) -> None:
        super().__init__(f"{cause}\nIf the proposals are right as they are, add --yes.")
        self.cause, self.round = cause, round


class Unconfirmed(NamedTuple):
    """The unreviewed frames of a round that need confirmation."""

    round: Round
    unseen: list[FrameKey]
    """Their annotator has saved, ticked and returned nothing in this round."""
    omitted: list[FrameKey]
    """They have proposals, but an export omits them, as some editors do with emptied frames."""

    def about_unseen(self) -> str:
        names = dict.fromkeys(
            filter(None, (self.round.requests[key].annotator for key in self.unseen))
        )
        return (
            f"Nothing was saved, ticked or returned in round {self.round.number}"
            f"{' by ' * bool(names)}{' or '.join(names)}, so nobody may have seen "
            f"{counted(len(self.unseen), 'frame')}. Frames accepted this way count as reviewed, "
            "but not towards the quality estimate."
        )

    def about_omitted(self, workspace: Workspace) -> str:
        return (
            f"The export leaves out {workspace.name_frames(self.omitted)}, as its "
            "editor does when all the boxes of an image are deleted. For an image with no objects, "
            f"put an empty file such as {workspace.token(self.omitted[0])}.txt into done/."
        )

    def reasons(self, workspace: Workspace) -> list[str]:
        found = [self.about_unseen()] if self.unseen else []
        return [*found, self.about_omitted(workspace)] if self.omitted else found


def find_unconfirmed(workspace: Workspace, round_: Round, annotator: str | None) -> Unconfirmed:
    """In one annotator's folder, or in the whole round."""
    state = workspace.state()
    round_ = state.rounds[round_.number - 1]
    owners = {key: request.annotator for key, request in round_.requests.items()}
    left = [key for key in round_.waiting if annotator in (None, owners[key])]
    files = [
        (owners[key], review.answer.file)
        for key, review in state.reviews_in(round_).items()
        if review.answer.file.role != "import"
    ]
    active = {owner for owner, file in files if file.role != "unseen"}
    if any(owners[key] not in active for key in left):
        active |= {owners[key] for key in find_saved(workspace, state, round_) if key in owners}
    editor = EDITORS.get(workspace.settings().editor)
    omitting = {
        owner
        for owner, file in files
        if file.sent_as.lower().endswith(".csv")  # only makesense writes one
        or (editor and editor.omits_empty and file.role not in (*ACCEPTANCES, "decision"))
    }
    return Unconfirmed(
        round_,
        [key for key in left if owners[key] not in active],
        [key for key in left if owners[key] in omitting and len(state.proposals[key])],
    )
