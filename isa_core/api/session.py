"""The `Session` API, under every command and open to any program."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from exchange.document import Document
from exchange.errors import IsaError
from exchange.names import class_key
from exchange.watcher import watching
from isa_core.api.background import EngineControl
from isa_core.api.decisions.classes import add_classes, merge_classes, remove_class
from isa_core.api.decisions.decider import Decider
from isa_core.api.decisions.log import Entry, Log
from isa_core.api.decisions.zones import Zones
from isa_core.api.export.pack import pack_round
from isa_core.api.export.subsets import Subset
from isa_core.api.export.writing import Exporter
from isa_core.api.status import Status, read_status
from isa_core.api.views import Views
from isa_core.engine.params import EngineParams
from isa_core.engine.reporting import Reporter, Stopped, running
from isa_core.engine.round import label_all, run_round, scan_ahead, work_ahead
from isa_core.engine.runtime import Runtime
from isa_core.engine.train import train
from isa_core.engine.watch import ingesting
from isa_core.media.excerpts import Excerpt, Moment, Selection
from isa_core.progress import Progress
from isa_core.review.importing import Importer
from isa_core.review.inbox import Inbox
from isa_core.review.requests import update_request
from isa_core.review.set_aside import set_aside
from isa_core.review.submit import submit
from isa_core.store.classes import aliased, check_names, renamed
from isa_core.store.labels import best_labels
from isa_core.store.records import Classes, Empty, Sender
from isa_core.store.workspace import Workspace
from isa_core.training.card import is_intact

AnyPath = str | PathLike[str]
AnyPaths = AnyPath | Sequence[AnyPath]

_POLL_SECONDS = 0.5


class Session:
    """A folder in which footage is being annotated. Faults are raised as `IsaError`."""

    def __init__(
        self,
        path: AnyPath,
        progress: Progress | None = None,
        *,
        cluster: str | None = None,
        params: EngineParams = EngineParams(),
    ) -> None:
        """Opens a session that exists. `cluster` takes the place of that setting.

        `params` has the engine's tuned numbers. It is for benchmarks, and not a stable interface.
        """
        self.path, self._params = Path(path), params
        self._progress = progress or Progress()
        self._workspace = Workspace(self.path, cluster)
        self.engine = EngineControl(self._workspace)
        self.decide = Decider(self._workspace, self._progress)
        self.zones = Zones(self._workspace, self._progress)
        self.view = Views(self._workspace)

    @classmethod
    def create(
        cls,
        path: AnyPath,
        sources: AnyPaths,
        classes: Sequence[str] | None = None,
        *,
        folders: Literal["frames", "images"] | None = None,
        start: Moment = None,
        stop: Moment = None,
        every: Moment = None,
        guide: AnyPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "Session":
        """`settings` are those of isa.toml, such as `budget="10%"` or `target=0.98`.

        Without `classes`, they are those of the exported `model`. `start`, `stop` and `every` take
        only some frames of each source: each is a number of frames, or a time such as "1:30".
        `guide` is a text file with the project's labelling rules.
        """
        from isa_core.api.create import create_workspace  # the decoders are slow to import

        footage = Selection(as_paths(sources), folders, Excerpt.of(start, stop, every))
        rules = None if guide is None else Path(guide)
        create_workspace(Path(path), footage, classes, rules, settings, progress or Progress())
        return cls(path, progress)

    def add(
        self,
        sources: AnyPaths,
        *,
        folders: Literal["frames", "images"] | None = None,
        start: Moment = None,
        stop: Moment = None,
        every: Moment = None,
    ) -> Status:
        """Adds videos, folders or images, and whatever is new in a folder that it has."""
        from isa_core.api.sources import add_footage

        footage = Selection(as_paths(sources), folders, Excerpt.of(start, stop, every))
        add_footage(self._workspace, footage, self._progress)
        return self.status()

    def remove(self, source: AnyPath) -> Status:
        """Leaves a source, and the work on it, out of everything. No file of it is touched."""
        from isa_core.api.sources import remove_source

        remove_source(self._workspace, str(source), self._progress)
        return self.status()

    def relocate(self, places: AnyPaths) -> Status:
        """Points it to footage that has moved to these videos or folders."""
        from isa_core.api.sources import relocate

        relocate(self._workspace, as_paths(places), self._progress)
        return self.status()

    def is_of(self, sources: AnyPaths, classes: Sequence[str] | None) -> bool:
        """Whether it has this footage, and knows these classes."""
        from isa_core.media.discovery import are_among

        has_footage = are_among(as_paths(sources), self._workspace.stored_clips)
        known = self._workspace.classes().labels()
        names = [] if classes is None else check_names(classes)
        forms = ({class_key(name), class_key(name.rpartition("=")[0])} for name in names)
        return has_footage and all(own & known.keys() for own in forms)

    def status(self) -> Status:
        return self._status(self._workspace.engine_is_running())

    def step(self) -> Status:
        """Ingests what was submitted, retrains, and writes the next request if one is due."""
        with self._engine() as (runtime, inbox, _):
            run_round(runtime, inbox)
            state = runtime.read_state()
            if state.annotation_version or state.trained:  # the first step labels nothing else
                work_ahead(runtime)
            return self._status(engine_running=False)

    @contextmanager
    def stepping(self) -> Iterator[Callable[[], Status]]:
        """Yields a step, for a loop that is the session's one engine from start to end. It also
        does the work that `watch` does while people correct."""
        with self._engine() as (runtime, inbox, reporter):

            def step() -> Status:
                reporter.check_stop()
                run_round(runtime, inbox)
                work_ahead(runtime)
                return self._status(engine_running=False)

            yield step

    def watch(self) -> Iterator[Status]:
        """Steps until the work is done or it is stopped, and yields the status when it changes."""
        workspace, shown = self._workspace, None
        with (
            suppress(Stopped),
            self._engine(announce=True) as (runtime, inbox, reporter),
            watching(workspace.exchange) as wait,
        ):
            while True:
                run_round(runtime, inbox)
                status = self._status(engine_running=True)
                if status.state == "done":  # someone may have saved during the last training
                    run_round(runtime, inbox)
                    status = self._status(engine_running=True)
                if status != shown:
                    yield (shown := status)
                if status.state == "done" and not status.refused_files:
                    return
                meanwhile = partial(ingesting, workspace, inbox, reporter, wait)
                worked = work_ahead(runtime, meanwhile()) or scan_ahead(runtime, meanwhile())
                if not worked:
                    runtime.rest()
                reporter.idle(wait, 0 if worked else runtime.config.settings.scan_interval)

    def finish(self) -> Status:
        """Ends the session now, with every label up to date. A step goes on once the budget or the
        target is higher."""
        self.decide.finish()
        while self._workspace.engine_is_running():  # it sees the decision, and does the work
            if (status := self.status()).state == "done":
                return status
            time.sleep(_POLL_SECONDS)
        return self.step()

    def withdraw(
        self,
        frames: str | int | Sequence[str | int] = (),
        *,
        round: int | None = None,
        annotator: str | None = None,
        file: AnyPath | None = None,
    ) -> Status:
        """Takes back the answers that meet all the given conditions, and has the model forget
        them. A frame with no other answer is unreviewed again."""
        named = None if file is None else Path(file)
        self.decide.withdraw(frames, round=round, annotator=annotator, file=named)
        return self.status()

    def submit(
        self,
        files: AnyPaths = (),
        *,
        partial: bool = False,
        overrule: bool = False,
        annotator: str | None = None,
        empty: Empty | None = None,
        round: int | None = None,
        yes: bool = False,
    ) -> Status:
        """Submits `files`, or with none the open round's folder as it stands.

        `partial` ends the round without its unreviewed frames. `overrule` makes the files stand
        against every earlier answer for their frames, which settles a conflict. `annotator` made
        the files; with none, only that person's folder is submitted. `empty` says whether frames
        that the files list with no boxes are empty, or were not looked at. With a `round`, it
        is refused unless that round is the open one. Accepting proposals with no sign that anyone
        checked them needs `yes`, and otherwise raises `NeedsConfirmation`.
        """
        how = Sender("", annotator, overrule, _check_empty(empty))
        submit(self._workspace, as_paths(files), how, partial, round, yes, self._progress)
        return self.status()

    def set_aside(self, path: AnyPath) -> Path:
        """Moves a refused file or a draft to `set-aside/`, and returns its new path."""
        return set_aside(self._workspace, Path(path), self._progress)

    def pack(
        self, path: AnyPath | None = None, *, annotator: str | None = None, force: bool = False
    ) -> Path:
        """Zips the open round, or one annotator's part of it. Returns the zip's path."""
        target = Path(path) if path else None
        return pack_round(self._workspace, target, annotator, self._progress, force)

    def import_labels(
        self,
        files: AnyPaths,
        *,
        reviewed: bool,
        source: str | None = None,
        first_frame: int | None = None,
        empty: Empty | None = None,
        skip_unknown: bool = False,
        overrule: bool = False,
        min_score: float | None = None,
    ) -> Status:
        """Ingests labels that exist already, as `reviewed` frames or else as proposals.

        Proposals scored under `min_score`, by default 0.5, are left out.
        """
        options = source, first_frame, _check_empty(empty), skip_unknown, overrule, min_score
        importer = Importer(self._workspace, self._progress, reviewed, *options)
        for path in as_paths(files):
            importer.run(path)
        return self.status()

    def classes(self) -> dict[str, list[str]]:
        """Each class's name, with its aliases."""
        classes = self._workspace.classes()
        found = {label: classes.spellings()[label] for label in classes.live()}
        for old, new in classes.retired.items():
            if new is not None:
                found[new] += classes.spellings()[old]
        return {name: aliases for name, *aliases in found.values()}

    def add_classes(self, names: Sequence[str], *, absent: bool = False) -> Status:
        """The frames that are reviewed so far are asked for again, unless the classes are `absent`
        from them."""
        return self._change_classes(lambda entry: add_classes(entry, names, absent))

    def merge_classes(self, name: str, into: str) -> Status:
        return self._change_classes(lambda entry: merge_classes(entry, name, into))

    def remove_class(self, name: str) -> Status:
        return self._change_classes(lambda entry: remove_class(entry, name))

    def alias_class(self, alias: str, name: str) -> Status:
        """From now on, a box of class `alias` in a file is one of the class `name`."""
        return self._rename(lambda old: aliased(old, alias, name))

    def rename_class(self, name: str, new_name: str) -> Status:
        return self._rename(lambda old: renamed(old, name, new_name))

    def auto(self) -> Status:
        """Labels every frame without asking anyone: by self-training, if nothing is reviewed."""
        with self._engine() as (runtime, *_):
            label_all(runtime)
            trained = (state := runtime.read_state()).trained
            if trained and trained.model and not is_intact(self._workspace.models / trained.model):
                train(state, runtime)
            return self._status(engine_running=False)

    def labels(self) -> Document:
        """The best labels so far, for every frame."""
        return best_labels(self._workspace)

    def export(
        self,
        path: AnyPath,
        format: str | None = None,
        *,
        images: bool = False,
        reviewed_only: bool = False,
        val: float = 0.0,
        every: int = 1,
        source: str | Sequence[str] = (),
        force: bool = False,
    ) -> Document:
        """Writes the labels, and returns those that it wrote.

        Unless given, the `format` goes by the path's ending, and is COCO otherwise. `val` is the
        share of the frames that is set apart for validation. The format "model" writes the
        trained model and no labels. Without `force`, only this session's own unchanged output
        is replaced. `every` takes each Nth frame, and `source` only the sources that it names.
        """
        subset = Subset(reviewed_only, every, [source] if isinstance(source, str) else source)
        exporter = Exporter(self._workspace, self._progress, images, subset, val, force)
        return exporter.write(Path(path), format)

    def report(self, path: AnyPath | None = None, *, force: bool = False) -> Path:
        """Writes one HTML page about the session, by default in its folder. Returns its path."""
        from isa_core.api.export.report import write_report  # the templates are slow to import

        page = Path(path) if path else self.path / "report.html"
        write_report(self._workspace, self.status(), page, self._progress, force)
        return page

    @contextmanager
    def _engine(self, announce: bool = False) -> Iterator[tuple[Runtime, Inbox, Reporter]]:
        with (
            running(self._workspace, self._progress, announce) as reporter,
            Runtime(self._workspace, reporter, self._params) as runtime,
        ):
            yield runtime, Inbox(self._workspace, reporter), reporter

    def _rename(self, change: Callable[[Classes], Classes]) -> Status:
        def store(entry: Entry) -> None:
            entry.tables.replace_classes(classes := change(entry.tables.classes()))
            names = (" = ".join(classes.spellings()[label]) for label in classes.live())
            entry.tables.log(f"The classes are now: {', '.join(names)}.")

        return self._change_classes(store)

    def _change_classes(self, change: Callable[[Entry], None]) -> Status:
        """Files that were waiting for the change go in at once."""
        with Log(self._workspace, self._progress).entry() as entry:
            change(entry)
        Inbox(self._workspace, self._progress).scan()
        update_request(self._workspace)
        return self.status()

    def _status(self, engine_running: bool) -> Status:
        return read_status(self._workspace, str(self.path), engine_running)


def as_paths(given: AnyPaths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))


def _check_empty(empty: Empty | None) -> Empty | None:
    if empty not in (None, *get_args(Empty)):
        raise IsaError(f"`empty` is {empty!r}. Give 'confirm' or 'skip'.")
    return empty
