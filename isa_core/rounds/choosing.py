"""Whether the session goes on, and with which frames."""

from collections.abc import Callable
from functools import partial

from exchange.boxes import Array, Boxes
from isa_core.export.labels import clip_labels
from isa_core.media.clip import Clip
from isa_core.quality.audits import latest_sample
from isa_core.quality.interval import frames_to_prove
from isa_core.rounds.ledger import Ledger
from isa_core.selection import STRATEGIES
from isa_core.selection.reasons import WISH
from isa_core.selection.situation import Choice, Situation
from isa_core.settings import Settings
from isa_core.store.tables import Tables


def next_frames(clips: list[Clip], tables: Tables, ledger: Ledger, settings: Settings) -> Choice:
    """What the next round would ask for. None: the target is reached, or the budget is used.

    Wishes count against the budget, and are granted even after either.
    """
    labels = partial(clip_labels, clips, tables, ledger)
    return _choose(clips, tables, ledger, settings, labels, tables.labels.gists)


def goes_on(clips: list[Clip], tables: Tables, ledger: Ledger, settings: Settings) -> bool:
    """Whether there are `next_frames`. The labels decide only which, so they are not read."""
    nothing = [Boxes.of()] * len(clips)
    return bool(_choose(clips, tables, ledger, settings, lambda: nothing, lambda _: None))


def _choose(
    clips: list[Clip],
    tables: Tables,
    ledger: Ledger,
    settings: Settings,
    labels: Callable[[], list[Boxes]],
    gists: Callable[[int], Array | None],
) -> Choice:
    frames, wishes = sum(map(len, clips)), dict.fromkeys(ledger.wishes(), WISH)
    to_prove = None
    if settings.target:
        to_prove = frames_to_prove(latest_sample(ledger), settings.target, frames)
    if to_prove == 0:
        return wishes
    situation = Situation(
        clips=clips,
        cuts=tables.labels.cuts(),
        labels=labels,
        asked={*ledger.proposals, *wishes},
        reviewed=set(ledger.reviews),
        budget=settings.budget_frames(frames),
        has_target=bool(settings.target),
        to_prove=to_prove,
        labelled=list(ledger.stamps),
        seed=settings.seed,
        gists=gists,
        batch=settings.batch_frames(frames),
        order=settings.order,
    )
    return STRATEGIES[settings.strategy].choose(situation) | wishes
