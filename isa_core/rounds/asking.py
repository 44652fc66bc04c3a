"""Opening a round, and writing its request."""

from collections.abc import Iterator
from itertools import groupby

from exchange.boxes import Array, Boxes
from exchange.document import Document
from exchange.request import write_request
from isa_core.export import describe
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.rounds.ledger import Ledger
from isa_core.store.workspace import Workspace


def open_round(workspace: Workspace, keys: list[FrameKey]) -> None:
    """Stores the engine's own copy of the proposals. The folder is made from that copy."""
    with workspace.writing() as tables:
        proposals: dict[FrameKey, Boxes] = {}
        for clip, group in groupby(sorted(keys), lambda key: key.clip):
            frames = tables.labels(clip).by_frame(len(workspace.clips[clip]))
            proposals |= {key: frames[key.position] for key in group}
        tables.add_round(proposals)


def publish(workspace: Workspace, ledger: Ledger, progress: Progress) -> None:
    """Writes the open round's folder, or whatever has gone missing from it."""
    round_ = ledger.open_round
    if round_ is None:
        return
    keys = {f"{workspace.token(key)}.jpg": key for key in round_.frames}
    pictures = [
        describe(workspace.clips[key.clip], key.position, ledger.proposals[key], name)
        for name, key in keys.items()
    ]

    def pixels(names: set[str]) -> Iterator[tuple[str, Array]]:
        for clip, group in groupby(sorted(keys[name] for name in names), lambda key: key.clip):
            for position, picture in workspace.clips[clip].read([key.position for key in group]):
                yield f"{workspace.token(FrameKey(clip, position))}.jpg", picture

    folder = workspace.folder(round_.number)
    wrote = write_request(
        folder,
        Document(workspace.classes, pictures, workspace.id),
        lambda names: (
            progress.track(pixels(names), "Writing the request", len(names)) if names else ()
        ),
    )
    if not round_.published:
        message = f"Round {round_.number} asks for {len(pictures)} frame(s)."
        with workspace.writing() as tables:
            tables.mark_round(round_.number, "published")
            tables.log(message)
        progress.say(message)
    elif wrote:
        progress.say(f"Put back the files that were missing from {folder.path}.")
