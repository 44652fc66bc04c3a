"""The tracks in CVAT's XML for video: of a job, a task, or each task of a project."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from exchange.boxes import Array
from exchange.document import FrameSequence, ImageLabels
from exchange.errors import BadFile
from exchange.formats.shapes import Collector, Shape, check_frames
from exchange.formats.values import FIX, count, size, track

ReadShape = Callable[[Element, str, str, Collector], Shape | None]
_Steps = list[tuple[int, Shape | None]]
"""A track's frames in order, each with its box or with None from where it is outside."""


def timelines(root: Element, collector: Collector, read_shape: ReadShape) -> list[FrameSequence]:
    tasks = root.findall("meta/project/tasks/task")
    tracks: dict[str | None, list[_Steps]] = defaultdict(list)
    for entry in root.iterfind("track"):
        label, identity = entry.get("label", ""), track(entry.get("id"))
        steps: _Steps = []
        for step in (step for step in entry if step.tag != "track"):
            frame = count(step.get("frame"), "a frame number")
            shape = read_shape(step, label, f"frame {frame}", collector)
            steps.append((frame, shape and shape._replace(track=identity)))
        if steps:
            task = entry.get("task_id") if len(tasks) > 1 else None
            tracks[task].append(sorted(steps, key=lambda step: step[0]))
    by_cvat = root.find("meta/dumped") is not None
    if len(tasks) < 2:
        meta = next(iter([*tasks, *root.iterfind("meta/*[size]")]), Element("task"))
        whole = tasks[0] if tasks else next(root.iterfind("meta"), meta)
        return [_timeline(meta, whole, tracks[None], collector, by_cvat)]
    found = []
    for meta, offset in zip(tasks, _offsets(tasks), strict=True):
        own = tracks.pop(meta.findtext("id"), [])
        offset = offset if all(steps[0][0] >= offset for steps in own) else 0
        own = [[(frame - offset, shape) for frame, shape in steps] for steps in own]
        found.append(_timeline(meta, meta, own, collector, by_cvat))
    if tracks:
        raise BadFile("it has a track that belongs to none of the project's tasks.", FIX)
    return found


def videos(root: Element) -> dict[str | None, tuple[str, int]]:
    """By the id of each task of a project, or else by None: its source and its first number."""
    tasks = root.findall("meta/project/tasks/task")
    if not tasks:
        return {None: (root.findtext("meta/source") or root.findtext("meta/*/source") or "", 0)}
    pairs = zip(tasks, _offsets(tasks), strict=True)
    return {task.findtext("id"): (task.findtext("source") or "", first) for task, first in pairs}


def _offsets(tasks: list[Element]) -> Iterator[int]:
    """A project numbers frames on from one task of a subset to the next."""
    used = Counter[str | None]()
    for task in tasks:
        yield used[task.findtext("subset")]
        used[task.findtext("subset")] += _listed_frames(task).stop


def _timeline(
    meta: Element, whole: Element, tracks: list[_Steps], collector: Collector, by_cvat: bool
) -> FrameSequence:
    """`whole` holds the source and the size, which a job's export has outside of its `meta`."""
    listed = _listed_frames(meta)
    given = np.unique([frame for steps in tracks for frame, _ in steps]).astype(int)
    last = int(given.max(initial=-1))
    check_frames(last + 1)
    gaps = _deleted_frames(tracks, given, listed)
    # CVAT shows a track until it is outside, but leaves the frames that were deleted out of it.
    unended = [steps[-1] for steps in tracks if steps[-1][1]]
    held = [frame for frame, _ in unended if frame < last]
    ambiguity = None
    if listed and last < listed[-1] and len(held) < len(unended):
        gaps.append(range(last + 1, listed.stop))
        if not by_cvat:
            ambiguity = BadFile(
                f"a track stops on frame {last} and never ends, so either its box stays to frame "
                f"{listed[-1]} or those frames were deleted.",
                "Export it again from CVAT, or add --empty skip to leave those frames unreviewed.",
            )
    frames, shapes, until = [], [], []
    for steps in tracks:
        for at, (frame, shape) in enumerate(steps, 1):
            if shape:
                frames.append(frame)
                shapes.append(shape)
                until.append(max(listed.stop, last + 1) if at == len(steps) else frame + 1)
    width, height = (
        size(whole.findtext(f".//original_size/{s}"), f"the {s}") for s in ("width", "height")
    )
    source = (whole.findtext("source") or meta.findtext("source") or "").strip() or None
    name = source or (meta.findtext("name") or "").strip()
    boxes = collector.numbered(shapes, frames, name or "the video")
    return FrameSequence(
        ImageLabels(name, boxes, width, height, source, folder=name),
        listed,
        np.array(until, int) if held and listed else None,
        gaps=tuple(gaps),
        ambiguity=ambiguity,
        of_images=meta.findtext("mode") == "annotation",
    )


def _deleted_frames(tracks: list[_Steps], given: Array, listed: range) -> list[range]:
    """CVAT writes a track's box on every frame that it has, so one that all tracks skip is gone."""
    gaps = set()
    for steps in tracks:
        for (frame, shape), (later, _) in pairwise(steps):
            if shape and later > frame + listed.step:
                if not listed or given[given.searchsorted(frame, "right")] < later:
                    raise BadFile(
                        f"track {shape.track} jumps to frame {later} without ending, so the boxes "
                        "between are missing.",
                        "Load it into CVAT and export it again, or use COCO.",
                    )
                gaps.add(range(frame + 1, later))
    return list(gaps)


def _listed_frames(meta: Element) -> range:
    start, length = (size(meta.findtext(key), key) or 0 for key in ("start_frame", "size"))
    check_frames(length)
    every = re.search(r"step\s*=\s*([1-9]\d{0,8})", meta.findtext("frame_filter") or "")
    step = int(every[1]) if every else 1
    return range(start, start + length * step, step)
