"""From a video's labels by frame number to an image for each frame."""

from dataclasses import replace

import numpy as np

from exchange.boxes import Boxes
from exchange.document import FrameSequence, ImageLabels
from exchange.formats.shapes import check_count


def end(timeline: FrameSequence) -> int:
    """One past the last frame that it names."""
    last = int(timeline.image.boxes.frame.max(initial=-1))
    return 1 + max(last, timeline.frames[-1] if timeline.frames else -1)


def resampled(timeline: FrameSequence, ratio: float) -> FrameSequence:
    """For a video that has `ratio` times as many frames as its editor counted."""
    boxes, until, velocity = timeline.image.boxes, timeline.until, timeline.velocity
    assert until is not None and velocity is not None
    starts, stops = (np.round(at * ratio).astype(int) for at in (boxes.frame, until))
    # Where several key frames of a track fall on one frame, the last is used.
    is_last = (np.diff(starts, append=-1) != 0) | (np.diff(boxes.track, append=-1) != 0)
    stops = np.maximum(stops, starts + is_last)
    image = replace(timeline.image, boxes=boxes.but(frame=starts))
    return replace(timeline, image=image, frames=None, until=stops, velocity=velocity / ratio)


def cut(timeline: FrameSequence, length: int) -> FrameSequence:
    """For an editor that may count a frame more than there are."""
    boxes, until, velocity = timeline.image.boxes, timeline.until, timeline.velocity
    assert until is not None and velocity is not None
    kept = boxes.frame < length
    image = replace(timeline.image, boxes=boxes[kept])
    frames = range(min(length, len(timeline.frames or range(length))))
    return replace(timeline, image=image, frames=frames, until=until[kept], velocity=velocity[kept])


def images(timeline: FrameSequence, length: int) -> list[ImageLabels]:
    """For the frames that it covers, among the first `length`."""
    frames = range(length) if timeline.frames is None else timeline.frames
    wanted = np.zeros(length, bool)
    wanted[frames.start : frames.stop : frames.step] = True
    starts = timeline.image.boxes.frame
    wanted[starts[starts < length]] = True
    for gap in timeline.gaps:
        wanted[gap.start : gap.stop] = False
    listed = np.flatnonzero(wanted).tolist()
    boxes = _per_frame(timeline, min(length, max(listed, default=-1) + 1))
    by_frame = boxes.in_frame_order().on_frames(listed)
    image, first = timeline.image, timeline.first_frame or 0
    return [
        replace(image, file_name=f"frame {at + first}", boxes=own.but(frame=0), frame_index=at)
        for at, own in by_frame.items()
    ]


def _per_frame(timeline: FrameSequence, length: int) -> Boxes:
    """A box for each frame that a box lasts."""
    boxes, velocity = timeline.image.boxes, timeline.velocity
    if timeline.until is None:
        return boxes
    starts, stops = boxes.frame.clip(max=length), timeline.until.clip(max=length)
    changes = np.bincount(starts, minlength=length + 1) - np.bincount(stops, minlength=length + 1)
    check_count(int(changes.cumsum().max()), f"a frame of {timeline.image.file_name}")
    spans = stops - starts
    rows = np.repeat(np.arange(len(boxes)), spans)
    steps = np.arange(len(rows)) - np.repeat(spans.cumsum() - spans, spans)
    found = boxes[rows].but(frame=starts[rows] + steps)
    return found if velocity is None else found.moved(velocity[rows] * steps[:, None])
