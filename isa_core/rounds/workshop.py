"""The heavy work on a session as it stands at one moment, and storing what comes of it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exchange.boxes import Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from exchange.words import counted
from isa_core.adaptation.model import Lessons
from isa_core.adaptation.scoring import Scorers
from isa_core.detection.detector import Detector
from isa_core.devices import describe, memory_of
from isa_core.export.labels import model_labels
from isa_core.faults import device_faults
from isa_core.media.clip import FrameKey, by_clip
from isa_core.progress import Progress
from isa_core.rounds import stretches
from isa_core.rounds.courses import plan_course
from isa_core.rounds.crew import Alone, Crew, Judge
from isa_core.rounds.equipment import Equipment, Setup
from isa_core.rounds.hints import imported_with_hints, lessons_with_hints
from isa_core.rounds.labelling import Order
from isa_core.rounds.learning import Learner, as_reviews
from isa_core.rounds.ledger import Ledger
from isa_core.rounds.neighbours import neighbours
from isa_core.rounds.stretches import Task
from isa_core.store.records import Labelled, Learnt, Stretch
from isa_core.store.workspace import Workspace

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
        ledger: Ledger,
        progress: Progress,
        detectors: dict[object, Detector],
        hire: Callable[[Equipment], Crew],
    ) -> None:
        self._workspace, self._ledger, self._progress = workspace, ledger, progress
        self._settings, self._learnt, self._hire = workspace.settings(), ledger.learnt, hire
        with workspace.reading() as tables:
            spellings, self._imported = tables.classes().spellings(), tables.answers(proposals=True)
            self._judge = self._learnt and Judge(self._learnt.model, tables.labels.scorers())
        self._clips = workspace.clips
        setup = Setup(workspace.cache, workspace.models, self._settings, self._clips, spellings)
        self.equipment = Equipment(setup, progress, detectors)
        device = self.equipment.device
        progress.computes_on(describe(device), partial(memory_of, device))
        self.equipment.open_cache(self._judge and self._judge.model)

    @device_faults()
    def train(self) -> Judge:
        """On the reviews. Until there are any, on imported proposals or by itself. It does nothing
        if the model has learnt everything, and is still of use."""
        ledger, last = self._ledger, self._learnt
        if last and last.revision == ledger.revision and self._judge and self._scorers():
            return self._judge
        shelf = self.equipment.shelf(last and last.model)
        shelf = replace(shelf, delegate=lambda tuning: self._crew.tune(tuning))
        model, first, trials, goes_on = shelf.start(ledger.revision, bool(ledger.reviews))
        learner = Learner(self.equipment.features, model, first, self._settings, self._progress)
        if ledger.reviews:
            self._scan(list(ledger.reviews)[-model.capacity :])
            known = last if goes_on else None
            course = plan_course(ledger, self._lessons, self._neighbours, known, self._settings)
            outcome = learner.learn_from(course, trials)
        elif self._suggested:
            self._scan(list(self._suggested)[-model.capacity :])
            outcome = learner.learn_from_suggestions(self._suggested)
        else:
            outcome = learner.self_train(self.label_excerpts)
        name = shelf.put(model, outcome, ledger.revision)
        answer = max((review.answer.number for review in ledger.reviews.values()), default=0)
        self._learnt = Learnt(ledger.revision, ledger.taught, answer, len(ledger.reviews), name)
        self._judge = Judge(name, outcome.scorers.as_bytes())
        with self._workspace.writing() as tables:
            tables.labels.replace_learnt(self._learnt, self._judge.scorers)
        shelf.clear(but=name)
        return self._judge

    @device_faults()
    def label(self, tasks: Sequence[Task]) -> None:
        """What is done is stored, also if this is cut short."""
        judge, done, stored = self.train(), list[tuple[Task, Labelled]](), time.monotonic()
        if not tasks:
            return
        self._scan(wanted=_frames_of(tasks))
        orders, boxes, full = [self._order(task.stretch, task.context) for task in tasks], 0, 0
        try:
            for place, labelled in self._crew.label(orders, judge):
                done.append((tasks[place], labelled))
                frames = labelled.boxes.frame
                counts = np.bincount(frames[frames < tasks[place].stretch.frames.stop])
                boxes, full = boxes + counts.sum(), full + (counts >= MAX_BOXES_PER_FRAME).sum()
                if time.monotonic() - stored > _STORE_SECONDS:
                    self._store(done)
                    stored = time.monotonic()
        finally:
            self._store(done)
        message = (
            f"Labelled {stretches.frames_in(tasks)} frames with {boxes} boxes, "
            f"from {len(self._ledger.reviews)} reviewed frame(s)."
        )
        if full:
            limit = counted(MAX_BOXES_PER_FRAME, "box")
            message += f" {counted(full, 'frame')} reached the limit of {limit}."
        with self._workspace.writing() as tables:
            tables.log(message)
        self._progress.say(message)

    def is_quick(self, tasks: Sequence[Task]) -> bool:
        """Whether people should wait for these labels."""
        if (frames := stretches.frames_in(tasks)) > stretches.QUICK:
            return False
        cache, cost = self.equipment.cache, _SCAN_COST if self.equipment.device.type == "cpu" else 1
        missing = sum(not cache.has(self._clips[clip], at) for clip, at in _frames_of(tasks))
        return frames + cost * missing <= stretches.QUICK

    @device_faults()
    def sketch(self, keys: Sequence[FrameKey]) -> dict[FrameKey, Boxes]:
        """Proposals for these frames, from them alone."""
        if not (scorers := self._scorers()):
            first = self.equipment.shelf(None).start(0, goes_on=False).scorer
            scorers = Scorers(first, first)
        self._scan(keys)
        found: dict[FrameKey, Boxes] = {}
        for stretch in stretches.lay_out(self._clips, self._settings):
            if own := sorted(filter(stretch.has, keys)):
                order, positions = self._order(stretch, stretch.frames), [k.position for k in own]
                boxes = self.equipment.labeller.sketch(order, positions, scorers)
                found |= zip(own, boxes, strict=True)
        return found

    def label_excerpts(self, scorers: Scorers) -> Lessons:
        parts = stretches.excerpts(self._clips, self._settings)
        self._scan([FrameKey(clip, at) for clip, frames in parts for at in frames])
        orders = [Order(part, part.frames, {}, {}) for part in parts]
        every = list(Alone(self.equipment).label_with(orders, scorers)) if parts else []
        return {
            FrameKey(part.clip, at): boxes
            for part, labelled in zip(parts, every, strict=True)
            for at, boxes in labelled.boxes.on_frames(part.frames).items()
        }

    @cached_property
    def _crew(self) -> Crew:
        return self._hire(self.equipment)

    @cached_property
    def _suggested(self) -> dict[FrameKey, Boxes]:
        return imported_with_hints({key: history[-1] for key, history in self._imported.items()})

    @cached_property
    def _lessons(self) -> dict[FrameKey, Boxes]:
        return lessons_with_hints(self._ledger)

    @cached_property
    def _known(self) -> tuple[dict[int, dict[int, Boxes]], ...]:
        """The reviewed and the suggested boxes of each clip. With no reviews, the suggested
        stand in for them in clips."""
        stand_ins = {k: b for k, b in self._suggested.items() if self._clips[k.clip].tracked}
        return by_clip(self._lessons or as_reviews(stand_ins)), by_clip(self._suggested)

    def _order(self, stretch: Stretch, context: range) -> Order:
        reviewed, suggested = (known[stretch.clip] for known in self._known)
        near = [{at: own[at] for at in context if at in own} for own in (reviewed, suggested)]
        return Order(stretch, context, near[0], near[1], bool(reviewed))

    def _scorers(self) -> Scorers | None:
        return self._judge.load(self.equipment) if self._judge else None

    def _neighbours(self) -> Lessons:
        with self._workspace.reading() as tables:
            labels, cuts = model_labels(tables, self._ledger), tables.labels.cuts()
        return {
            key: boxes
            for clip, reviewed in by_clip(self._lessons).items()
            for key, boxes in neighbours(
                self._clips[clip], cuts[clip], labels[clip], reviewed
            ).items()
            if self._ledger.is_labelled(key)
        }

    def _scan(self, first: Iterable[FrameKey] = (), wanted: Iterable[FrameKey] = ()) -> None:
        """Those of both that the cache lacks and has room for. The `first` have first call on it,
        and then the reviewed frames, which every training reads."""
        first = list(first)
        lacking = self.equipment.features.make_room([*first, *reversed(self._ledger.reviews)])
        marks = [np.zeros(len(clip), bool) for clip in self._clips]
        for clip, position in (*first, *wanted):
            marks[clip][position] = True
        due = [np.flatnonzero(a & b).tolist() for a, b in zip(lacking, marks, strict=True)]
        if any(due):
            crew = self._crew if sum(map(len, due)) > _FEW else Alone(self.equipment)
            crew.scan([(clip, own) for clip, own in enumerate(due) if own])

    def _store(self, done: list[tuple[Task, Labelled]]) -> None:
        if done:
            with self._workspace.writing() as tables:
                for task, labelled in done:
                    tables.labels.put(task.stretch, task.stamp, labelled)
            done.clear()


def _frames_of(tasks: Iterable[Task]) -> Iterable[FrameKey]:
    return (FrameKey(task.stretch.clip, at) for task in tasks for at in task.context)
