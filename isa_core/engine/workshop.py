"""The heavy work on a session as it stands at one moment, and storing what comes of it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exchange.boxes import Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from exchange.words import counted
from isa_core.detection.detector import Detector
from isa_core.devices import describe, memory_of
from isa_core.engine import chunks
from isa_core.engine.chunks import Task
from isa_core.engine.courses import plan_course
from isa_core.engine.executor import CheckpointRef, Executor, LocalExecutor
from isa_core.engine.labeller import LabelJob
from isa_core.engine.neighbours import neighbours
from isa_core.engine.runtime import Equipment, Setup
from isa_core.faults import device_faults
from isa_core.media.clip import Chunk, FrameKey, by_clip
from isa_core.progress import Progress
from isa_core.store.labels import model_labels
from isa_core.store.records import ChunkLabels, TrainingRecord
from isa_core.store.state import SessionState
from isa_core.store.track_hints import imported_with_hints, reviewed_with_hints
from isa_core.store.workspace import Workspace
from isa_core.training.ensemble import Ensembles
from isa_core.training.model import TrainingSet
from isa_core.training.recurrent import RecurrentTrainer, as_reviews

_SCAN_COST = 9
"""Frames that a CPU labels in the time that it scans one, at the least."""
_FEW = 40
"""Frames that are scanned before a cluster's workers have loaded the detector."""
_STORE_SECONDS = 20.0
"""Readers load the labels anew whenever some are stored."""


class Workshop:
    @device_faults()
    def __init__(
        self,
        workspace: Workspace,
        state: SessionState,
        progress: Progress,
        detectors: dict[object, Detector],
        hire: Callable[[Equipment], Executor],
    ) -> None:
        self._workspace, self._state, self._progress = workspace, state, progress
        self._settings, self._learnt, self._hire = workspace.settings(), state.trained, hire
        with workspace.reading() as tables:
            spellings, self._imported = tables.classes().spellings(), tables.answers(proposals=True)
            self._reference = self._learnt and CheckpointRef(
                self._learnt.model, tables.labels.ensembles()
            )
        self._clips = workspace.clips
        setup = Setup(workspace.cache, workspace.models, self._settings, self._clips, spellings)
        self.equipment = Equipment(setup, progress, detectors)
        device = self.equipment.device
        progress.computes_on(describe(device), partial(memory_of, device))
        self.equipment.open_cache(self._reference and self._reference.model)

    @device_faults()
    def train(self) -> CheckpointRef:
        """On the reviews. Until there are any, on imported proposals or by itself. It does nothing
        if the model has learnt everything, and is still of use."""
        state, last = self._state, self._learnt
        if last and last.revision == state.revision and self._reference and self._ensembles():
            return self._reference
        shelf = self.equipment.shelf(last and last.model)
        shelf = replace(shelf, delegate=lambda tuning: self._crew.tune(tuning))
        model, first, holdout, goes_on = shelf.start(state.revision, bool(state.reviews))
        learner = RecurrentTrainer(
            self.equipment.features, model, first, self._settings, self._progress
        )
        if state.reviews:
            self._scan(list(state.reviews)[-model.capacity :])
            known = last if goes_on else None
            course = plan_course(state, self._training_set, self._neighbours, known, self._settings)
            outcome = learner.learn_from(course, holdout)
        elif self._suggested:
            self._scan(list(self._suggested)[-model.capacity :])
            outcome = learner.learn_from_suggestions(self._suggested)
        else:
            outcome = learner.self_train(self.label_excerpts)
        name = shelf.put(model, outcome, state.revision)
        answer = max((review.answer.number for review in state.reviews.values()), default=0)
        self._learnt = TrainingRecord(
            state.revision, state.annotation_version, answer, len(state.reviews), name
        )
        self._reference = CheckpointRef(name, outcome.ensembles.as_bytes())
        with self._workspace.writing() as tables:
            tables.labels.replace_training(self._learnt, self._reference.ensembles)
        shelf.clear(but=name)
        return self._reference

    @device_faults()
    def label(self, tasks: Sequence[Task]) -> None:
        """What is done is stored, also if this is cut short."""
        judge, done, stored = self.train(), list[tuple[Task, ChunkLabels]](), time.monotonic()
        if not tasks:
            return
        self._scan(wanted=_frames_of(tasks))
        orders, boxes, full = [self._order(task.chunk, task.context) for task in tasks], 0, 0
        try:
            for place, labelled in self._crew.label(orders, judge):
                done.append((tasks[place], labelled))
                frames = labelled.boxes.frame
                counts = np.bincount(frames[frames < tasks[place].chunk.frames.stop])
                boxes, full = boxes + counts.sum(), full + (counts >= MAX_BOXES_PER_FRAME).sum()
                if time.monotonic() - stored > _STORE_SECONDS:
                    self._store(done)
                    stored = time.monotonic()
        finally:
            self._store(done)
        message = (
            f"Labelled {chunks.frames_in(tasks)} frames with {boxes} boxes, "
            f"from {counted(len(self._state.reviews), 'reviewed frame')}."
        )
        if full:
            limit = counted(MAX_BOXES_PER_FRAME, "box")
            message += f" {counted(full, 'frame')} reached the limit of {limit}."
        with self._workspace.writing() as tables:
            tables.log(message)
        self._progress.say(message)

    def is_quick(self, tasks: Sequence[Task]) -> bool:
        """Whether people should wait for these labels."""
        if (frames := chunks.frames_in(tasks)) > chunks.QUICK:
            return False
        cache, cost = self.equipment.cache, _SCAN_COST if self.equipment.device.type == "cpu" else 1
        missing = sum(not cache.has(self._clips[clip], at) for clip, at in _frames_of(tasks))
        return frames + cost * missing <= chunks.QUICK

    @device_faults()
    def detect_single_frames(self, keys: Sequence[FrameKey]) -> dict[FrameKey, Boxes]:
        """Proposals for these frames, from them alone."""
        if not (ensembles := self._ensembles()):
            first = self.equipment.shelf(None).start(0, goes_on=False).ensemble
            ensembles = Ensembles(first, first)
        self._scan(keys)
        found: dict[FrameKey, Boxes] = {}
        for chunk in chunks.lay_out(self._clips, self._settings):
            if own := sorted(filter(chunk.has, keys)):
                order, positions = self._order(chunk, chunk.frames), [k.position for k in own]
                boxes = self.equipment.labeller.detect_single_frames(order, positions, ensembles)
                found |= zip(own, boxes, strict=True)
        return found

    def label_excerpts(self, ensembles: Ensembles) -> TrainingSet:
        parts = chunks.excerpts(self._clips, self._settings)
        self._scan([FrameKey(clip, at) for clip, frames in parts for at in frames])
        orders = [LabelJob(part, part.frames, {}, {}) for part in parts]
        every = list(LocalExecutor(self.equipment).label_with(orders, ensembles)) if parts else []
        return {
            FrameKey(part.clip, at): boxes
            for part, labelled in zip(parts, every, strict=True)
            for at, boxes in labelled.boxes.on_frames(part.frames).items()
        }

    @cached_property
    def _crew(self) -> Executor:
        return self._hire(self.equipment)

    @cached_property
    def _suggested(self) -> dict[FrameKey, Boxes]:
        return imported_with_hints({key: history[-1] for key, history in self._imported.items()})

    @cached_property
    def _training_set(self) -> dict[FrameKey, Boxes]:
        return reviewed_with_hints(self._state)

    @cached_property
    def _known(self) -> tuple[dict[int, dict[int, Boxes]], ...]:
        """The reviewed and the suggested boxes of each clip. With no reviews, the suggested
        stand in for them in clips."""
        stand_ins = {k: b for k, b in self._suggested.items() if self._clips[k.clip].tracked}
        return by_clip(self._training_set or as_reviews(stand_ins)), by_clip(self._suggested)

    def _order(self, chunk: Chunk, context: range) -> LabelJob:
        reviewed, suggested = (known[chunk.clip] for known in self._known)
        near = [{at: own[at] for at in context if at in own} for own in (reviewed, suggested)]
        return LabelJob(chunk, context, near[0], near[1], bool(reviewed))

    def _ensembles(self) -> Ensembles | None:
        return self._reference.load(self.equipment) if self._reference else None

    def _neighbours(self) -> TrainingSet:
        with self._workspace.reading() as tables:
            labels, cuts = model_labels(tables, self._state), tables.labels.cuts()
        return {
            key: boxes
            for clip, reviewed in by_clip(self._training_set).items()
            for key, boxes in neighbours(
                self._clips[clip], cuts[clip], labels[clip], reviewed
            ).items()
            if self._state.is_labelled(key)
        }

    def _scan(self, first: Iterable[FrameKey] = (), wanted: Iterable[FrameKey] = ()) -> None:
        """Those of both that the cache lacks and has room for. The `first` have first call on it,
        and then the reviewed frames, which every training reads."""
        first = list(first)
        lacking = self.equipment.features.make_room([*first, *reversed(self._state.reviews)])
        marks = [np.zeros(len(clip), bool) for clip in self._clips]
        for clip, position in (*first, *wanted):
            marks[clip][position] = True
        due = [np.flatnonzero(a & b).tolist() for a, b in zip(lacking, marks, strict=True)]
        if any(due):
            crew = self._crew if sum(map(len, due)) > _FEW else LocalExecutor(self.equipment)
            crew.scan([(clip, own) for clip, own in enumerate(due) if own])

    def _store(self, done: list[tuple[Task, ChunkLabels]]) -> None:
        if done:
            with self._workspace.writing() as tables:
                for task, labelled in done:
                    tables.labels.put(task.chunk, task.stamp, labelled)
            done.clear()


def _frames_of(tasks: Iterable[Task]) -> Iterable[FrameKey]:
    return (FrameKey(task.chunk.clip, at) for task in tasks for at in task.context)
