"""Ends `isa step` at seeded points, and checks each time that the next step carries on.

Run as a program, with a session that has answers waiting. Each step is a fork of it, which spares
importing torch. A point is a file operation, an SQL statement or a unit of work.
"""

import errno
import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import traceback
from pathlib import Path

import torch

import isa_core.detection.detectors.huggingface
import isa_core.engine.executor
import isa_core.training.recurrent
from exchange import stability
from isa_core import IsaError, Progress, Session
from isa_core.api.doctor.session import check_session
from isa_core.store.workspace import Workspace

FILE_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.chmod", "os.rmdir"}
STAGES = ("ingesting", "training", "asking")


class Points(Progress):
    def __init__(self, root, goal, harm):
        self.root, self.goal, self.harm, self.passed = str(root), goal, harm, []
        self.stage, self.is_full = STAGES[0], False
        connect = sqlite3.connect

        def traced(*arguments, **options):
            db = connect(*arguments, **options)
            db.set_trace_callback(self.statement)
            if self.is_full:
                db.execute("PRAGMA max_page_count = 1")  # it may not grow
            return db

        sqlite3.connect = traced
        sys.addaudithook(self.event)

    def statement(self, sql):
        if self.harm == "kill" and not sql.startswith(("SELECT", "PRAGMA")):
            self.point()

    def event(self, name, arguments):
        if name in FILE_EVENTS and str(arguments[0]).startswith(self.root):
            makes = name == "os.mkdir" and not Path(arguments[0]).exists()
            makes |= (
                name == "open"
                and bool(arguments[2] & os.O_CREAT)
                and "lock" not in str(arguments[0])
            )
            if self.harm == "kill" or makes:
                self.point()
            if makes and self.is_full:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])

    def computes_on(self, *_):
        self.stage = STAGES[1]

    def say(self, message):
        self.stage = STAGES[2] if message.startswith("Labelled") else self.stage

    def track(self, items, stage, total):
        for item in items:
            self.statement("")
            yield item

    def point(self):
        if len(self.passed) == self.goal:
            self.is_full = True
            if self.harm == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
        self.passed.append(self.stage)


def forked(work):
    """Its exit status."""
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def visible(root):
    files = (root / "exchange" / "round-002").rglob("*")
    return {path.name: path.is_file() and path.read_bytes() for path in files}


def outcome(root):
    with Workspace(root).reading() as tables:
        answers = {
            key: [a.boxes.xyxy.tolist() for a in own] for key, own in tables.answers().items()
        }
    labels = [image.boxes.xyxy.tolist() for image in Session(root).labels().pictures]
    return answers, labels, visible(root), [f for f in check_session(root, Progress()) if not f.ok]


def main(template, harm, count, seed):
    root, notes = template.with_name("victim"), template.with_name("points.json")

    def step(goal):
        points = Points(root, goal, harm)
        try:
            Session(root, points).step()
        except (IsaError, OSError) as error:
            assert points.is_full and (isinstance(error, IsaError) or error.filename), error
            assert "damaged" not in str(error), error
        notes.write_text(json.dumps(points.passed))

    def attempt(goal):
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(template, root)
        return forked(lambda: step(goal))

    assert attempt(None) == 0
    expected, stages, rng = outcome(root), json.loads(notes.read_text()), random.Random(seed)
    assert expected[2] and not expected[3]
    own = [[n for n, at in enumerate(stages) if at == stage] for stage in STAGES]
    shuffled = [rng.sample(points, len(points)) for points in own]
    goals = sorted((rank, goal) for points in shuffled for rank, goal in enumerate(points))[:count]
    for _, goal in goals:
        where = f"point {goal}, {stages[goal]}"
        assert attempt(goal) == (-signal.SIGKILL if harm == "kill" else 0), where
        assert visible(root) in ({}, expected[2]), f"half a request after {where}"
        assert forked(Session(root).step) == 0, where
        assert outcome(root) == expected, where
    print(json.dumps({stage: sum(stages[g] == stage for _, g in goals) for stage in STAGES}))


if __name__ == "__main__":
    torch.set_num_threads(1)
    stability.SETTLE_SECONDS = 0
    isa_core.detection.detectors.huggingface.HubDetector.load(
        Path(sys.argv[5]), torch.device("cpu")
    )
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
