"""Rounds, decisions, undoing and rebuilding in any order, against a plain model of the boxes."""

import json
import random
from dataclasses import dataclass, field

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core import IsaError, Session, examine
from tests.support.helpers import folder_of, request_of, save
from tests.support.staging import scan, state_of
from tests.support.tank import ask, relabel, swimming

ROWS = (10, 70, 130, 190)
"""Each has one of the model's objects. People draw theirs from y = 250 down."""
FRAMES = range(0, 60, 6)
ZONES = {"0,245 150,320": 0, "160,245 310,320": 1}


@dataclass
class Plain:
    """All that was done, in order, from which people's boxes are worked out anew each time."""

    answers: list = field(default_factory=list)
    """Each is a dict: the frame, its round or None, and the boxes that were drawn."""
    decisions: dict = field(default_factory=dict)
    """By number: (kind, what it is about)."""
    undone: set = field(default_factory=set)

    def standing(self, kind):
        return [
            what
            for n, (own, what) in self.decisions.items()
            if own == kind and n not in self.undone
        ]

    def live_answers(self):
        gone = {n for own in self.standing("withdraw") for n in own}
        gone |= {
            what for n, (kind, what) in self.decisions.items() if kind == "fix" and n in self.undone
        }
        return {n: answer for n, answer in enumerate(self.answers) if n not in gone}

    def name_now(self, name):
        for old, new in self.standing("merge"):
            if old == name:
                return self.name_now(new)
        return (
            name
            if name in {"fish", "turtle", *self.standing("add")} - {*self.standing("remove")}
            else None
        )

    def drawn(self):
        """{frame: {(class, x, y), ...}} for the reviewed frames."""
        latest = {answer["frame"]: answer["boxes"] for answer in self.live_answers().values()}
        hidden = [ZONES[zone] for zone in self.standing("zone")]
        return {
            frame: {
                (self.name_now(c), x, y)
                for c, x, y in boxes
                if self.name_now(c) and x // 160 not in hidden
            }
            for frame, boxes in latest.items()
        }


class Machine:
    def __init__(self, session, seed):
        self.session, self.rng, self.plain = session, random.Random(seed), Plain()
        self.drawn = self.classes = 0
        self.retrain()

    def retrain(self):
        cut = self.rng.randrange(5, 55)
        parts = [swimming(top, n, shift=self.rng.randrange(3)) for n, top in enumerate(ROWS, 1)]
        parts[0] = parts[0].but(track=np.where(parts[0].frame < cut, 1, 9))
        relabel(self.session, *parts)

    def answer_a_round(self):
        if not self.session.status().request:
            ask(
                self.session, *self.rng.sample([at for at in FRAMES if at not in self.pending()], 2)
            )
        request, number = request_of(self.session), self.session.status().round
        for image in request["images"]:
            self.draw(request, image, number)
        save(folder_of(self.session) / "done" / "answer.json", request)
        scan(self.session)

    def fix_an_export(self):
        self.retrain()
        self.session.export(path := self.session.path.with_name("labels.json"), force=True)
        data = json.loads(path.read_text())
        self.draw(data, data["images"][self.rng.choice(FRAMES)], None)
        self.retrain()
        self.decide("fix", len(self.plain.answers) - 1, self.session.submit, save(path, data))

    def withdraw(self):
        frame, number = self.rng.choice(FRAMES), self.rng.randint(1, 4)
        key, value, how = self.rng.choice(
            [("frame", frame, {"frames": frame}), ("round", number, {"round": number})]
        )
        meant = [n for n, answer in self.plain.live_answers().items() if answer[key] == value]
        assert self.decide("withdraw", meant, self.session.withdraw, **how) == bool(meant)

    def change_classes(self):
        self.classes += 1
        new, (a, b) = f"class {self.classes}", self.rng.choices(list(self.session.classes()), k=2)
        match self.rng.randrange(3):
            case 0:
                self.decide(
                    "add", new, self.session.add_classes, [new], absent=self.rng.random() < 0.5
                )
            case 1:
                self.decide("merge", (a, b), self.session.merge_classes, a, b)
            case _:
                self.decide("remove", a, self.session.remove_class, a)

    def add_a_zone(self):
        self.decide("zone", zone := self.rng.choice(list(ZONES)), self.session.zones.add, zone)

    def change_tracks(self):
        decide, at = self.session.decide, self.rng.randrange(1, 60)
        tracks = [track.id for track in self.session.view.footage().clips[0].tracks] or [0]
        a, b = self.rng.choices(tracks, k=2)
        calls = (
            (decide.split_track, a, at),
            (decide.swap_tracks, a, b, at),
            (decide.merge_tracks, [a, b]),
        )
        self.decide("tracks", None, *self.rng.choice(calls))

    def ask_or_finish(self):
        if self.rng.random() < 0.7:
            self.decide("ask", None, self.session.decide.ask, self.rng.choice(FRAMES))
        else:
            self.decide("finish", None, self.session.decide.finish)

    def undo(self):
        if standing := list(self.session.decide.standing()):
            try:
                self.session.decide.undo(number := self.rng.choice(standing))
            except IsaError:
                return
            self.plain.undone.add(number)

    def rebuild(self):
        before = self.session.decide.standing(), self.session.status().waiting_frames
        (self.session.path / "session.db").unlink()
        assert next(examine(self.session.path, rebuild=True)).ok
        self.session = Session(self.session.path)
        assert (self.session.decide.standing(), self.session.status().waiting_frames) == before
        self.retrain()

    def pending(self):
        return {key.position for key in state_of(self.session).requested_frames()}

    def draw(self, coco, image, round_):
        """One more box, in a place of its own. Those that the frame shows are kept."""
        self.drawn += 1
        category = self.rng.choice(coco["categories"])
        x, y = (
            160 * self.rng.randrange(3) + 10 * (self.drawn % 14) + 2,
            250 + 8 * (self.drawn // 14),
        )
        coco["annotations"].append(
            {"image_id": image["id"], "category_id": category["id"], "bbox": [x, y, 6, 5]}
        )
        names = {one["id"]: one["name"] for one in coco["categories"]}
        own = (
            box
            for box in coco["annotations"]
            if box["image_id"] == image["id"] and not box.get("iscrowd")
        )
        boxes = {
            (names[box["category_id"]], *box["bbox"][:2]) for box in own if box["bbox"][1] >= 250
        }
        self.plain.answers.append({"frame": image["frame_index"], "round": round_, "boxes": boxes})

    def decide(self, kind, what, call, *arguments, **options):
        before = self.session.decide.standing()
        try:
            call(*arguments, **options)
        except IsaError:
            assert self.session.decide.standing() == before
            return False
        for number in self.session.decide.standing().keys() - before.keys():
            self.plain.decisions[number] = kind, what
        return True

    def check(self):
        labels, found = self.session.labels(), {}
        for image in labels.pictures:
            boxes = image.boxes.objects
            assert len(set(boxes.track)) == len(boxes)
            if image.origin == "human" or image.unreviewed_classes:
                own = boxes[boxes.xyxy[:, 1] >= 250]
                rows = zip(own.label, own.xyxy.tolist(), strict=True)
                found[image.frame_index] = {(labels.classes[c], x, y) for c, (x, y, *_) in rows}
        assert found == self.plain.drawn() and self.session.status().problems == []
        again = Boxes.concat(image.boxes for image in self.session.labels().pictures)
        assert again.track.tolist() == Boxes.concat(p.boxes for p in labels.pictures).track.tolist()


STEPS = [
    *[Machine.answer_a_round, Machine.undo] * 3,
    *[Machine.fix_an_export, Machine.withdraw, Machine.change_classes] * 2,
    *[
        Machine.add_a_zone,
        Machine.change_tracks,
        Machine.ask_or_finish,
        Machine.rebuild,
        Machine.retrain,
    ],
]


@pytest.mark.parametrize("seed", range(5))
def test_peoples_boxes_are_as_a_plain_model_has_them(tank, seed):
    machine = Machine(tank, seed)
    for step in machine.rng.choices(STEPS, k=30):
        step(machine)
        machine.check()
    assert machine.plain.answers and machine.plain.decisions
