"""People's work as the model and the tracker are given it."""

from exchange.boxes import Boxes
from isa_core.engine.runtime import Runtime
from isa_core.media.clip import FrameKey
from isa_core.store.state import SessionState
from isa_core.store.track_hints import imported_with_hints, with_hints
from isa_core.zones import as_strips


def reviewed_with_hints(state: SessionState) -> dict[FrameKey, Boxes]:
    """The reviewed boxes, oldest first, with ignore regions for all that was not reviewed. Each
    `track` is a hint for the tracker."""
    reviewed = {key: review.weighted_boxes() for key, review in state.reviews.items()}
    for key, review in state.incomplete.items():
        whole, labels = (
            [0, 0, *state.clips[key.clip].frames[key.position][:2]],
            sorted(review.unreviewed_classes),
        )
        by_class = Boxes.of([whole] * len(labels), labels, ignore=True, weight=0)
        reviewed[key] = Boxes.concat([reviewed[key], by_class, as_strips(review.unreviewed_zones)])
    return with_hints(reviewed, state.history.identities)


def imported_proposals(runtime: Runtime) -> dict[FrameKey, Boxes]:
    with runtime.workspace.reading() as tables:
        histories, amendments = tables.answers(proposals=True), tables.amendments()
    clips = runtime.config.clips  # footage may have been added, and labels imported, since
    known = (
        key for key in histories if key.clip < len(clips) and key.position < len(clips[key.clip])
    )
    hinted = imported_with_hints({key: histories[key][-1] for key in known})
    return {key: amendments.visible(boxes, key.clip) for key, boxes in hinted.items()}
