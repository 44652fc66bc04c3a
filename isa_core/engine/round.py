"""The round: ingest, train, label, select, request.

Each stage reads what is left to do from the database, and stores its work in transactions. So
after a crash at any point, the next round carries on.
"""

from contextlib import AbstractContextManager, nullcontext, suppress

from isa_core.engine.augment import augment, needs_augmenting
from isa_core.engine.check import check_reviews, needs_checking
from isa_core.engine.chunks import due, stale
from isa_core.engine.label import chunks_to_wait_for, label, propose
from isa_core.engine.reporting import Interrupted
from isa_core.engine.runtime import Runtime
from isa_core.engine.scan import scan, unscanned
from isa_core.engine.select import select_key_frames, shortened
from isa_core.engine.train import needs_training, train
from isa_core.review.inbox import Inbox
from isa_core.review.requests import open_round, publish


def run_round(runtime: Runtime, inbox: Inbox) -> None:
    """Does what the next request needs, and no more. With a round open, that is only ingesting."""
    runtime.read_state()  # a mistake in isa.toml stops it before any work
    inbox.scan()
    while not (state := runtime.read_state()).open_round:
        if needs_training(state, runtime):
            chunks = chunks_to_wait_for(state, runtime)  # none, for long footage
            model = train(state, runtime)
            label(chunks, model, state, runtime)

        key_frames = select_key_frames(state, runtime)
        labelled = runtime.read_state()
        if key_frames is None or not labelled.is_as(state):
            continue  # more answers or footage came meanwhile

        if key_frames:
            proposals = propose(key_frames, labelled, runtime)
            key_frames = shortened(key_frames, proposals, labelled, runtime)
            open_round(runtime.workspace, key_frames, proposals, state.additions)
        elif labelled.labels_are_current:
            if needs_checking(labelled, runtime):
                check_reviews(labelled, runtime)
                continue  # for answers that came meanwhile
            return  # the budget or the target is reached
        else:
            label_all(runtime)
    publish(runtime.workspace, state, runtime.progress)


def work_ahead(runtime: Runtime, meanwhile: AbstractContextManager[None] = nullcontext()) -> bool:
    """Trains, labels, checks and augments while a round is open. False: nothing was due.

    `meanwhile` is entered only around that work, and may interrupt it.
    """
    state, config = runtime.read_state(), runtime.config
    if not state.open_round:
        return False
    chunks = due(stale(state, config), state, config)
    relabels = bool(chunks) or not state.model_is_current
    if not (relabels or needs_checking(state, runtime) or needs_augmenting(state, runtime)):
        return False
    with meanwhile, suppress(Interrupted):
        if relabels:
            label(chunks, train(state, runtime), state, runtime)
        if needs_checking(state := runtime.read_state(), runtime):
            check_reviews(state, runtime)
        if needs_augmenting(state, runtime):
            augment(state, runtime)
    return True


def scan_ahead(runtime: Runtime, meanwhile: AbstractContextManager[None]) -> bool:
    """With nothing else to do, so that no later request waits for a scan. False: none was due."""
    state = runtime.read_state()
    if not (frames := state.open_round and unscanned(state, runtime)):
        return False
    with meanwhile, suppress(Interrupted):
        scan(state, runtime, rest=frames)
    return True


def label_all(runtime: Runtime) -> None:
    """Brings every frame's labels up to date, also with answers that arrive meanwhile."""
    while not (state := runtime.read_state()).labels_are_current:
        label(stale(state, runtime.config), train(state, runtime), state, runtime)
    if needs_checking(state, runtime):
        check_reviews(state, runtime)
