"""Finding careless frames among the reviewed ones: `python -m benchmarks.suspects DATA`."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.runs import Bench, benchmark, print_table, runtime_of
from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document
from exchange.formats import coco
from isa_core import Session, Slips
from isa_core.engine.augment import augment
from isa_core.engine.check import check_reviews
from isa_core.engine.train import train
from isa_core.sampling import centred
from isa_core.store.workspace import Workspace

KINDS = ("emptied", "half left out", "half misplaced", "half of another class")
_FRAMES, _IMAGES, _EVERY = 25, 60, 5
_STEPS = 600
"""As after some rounds, by when a model has learnt its training frames' mistakes too."""
_GOOD_JITTER = 0.03


@benchmark
def main(bench: Bench) -> None:
    """Of each set's evenly spaced reviewed frames, every fifth is careless."""
    print_suspects(bench)


def print_suspects(bench: Bench) -> None:
    names = [*bench.sets(), *bench.sets(video=False)]
    jobs = [(name, seed) for seed in bench.seeds for name in names]
    counts = bench.each(partial(measure, bench), jobs)
    rows = {
        n: sum((c for (own, _), c in zip(jobs, counts, strict=True) if own == n), Counter())
        for n in names
    }
    rows["All"] = sum(counts, Counter())

    def shares(own: Counter[tuple[str, bool]], *kinds: str) -> str:
        flagged, passed = (sum(own[kind, flag] for kind in kinds) for flag in (True, False))
        return f"{flagged} of {flagged + passed}"

    table = [
        (n, shares(c, *KINDS), shares(c, "good"), *(shares(c, k) for k in KINDS))
        for n, c in rows.items()
    ]
    print_table(("Set", "Careless frames found", "Good frames flagged", *KINDS), table)


def measure(bench: Bench, job: tuple[str, int]) -> Counter[tuple[str, bool]]:
    """By the kind of frame, and whether it is suspect."""
    (name, seed), footage = job, bench.footage(job[0])
    path, rng = bench.work / name / f"careless-{seed}", np.random.default_rng(seed)
    truth, kinds, images = footage.truth, {}, []
    places = centred(_FRAMES if footage.is_video else _IMAGES, len(truth.pictures))
    for number, image in enumerate(truth.pictures[place] for place in places):
        slips, regions = Slips(_GOOD_JITTER, seed=seed), image.boxes[image.boxes.ignore]
        objects, kind = slips.drawn(image.boxes.objects, image).but(track=NO_TRACK), "good"
        if len(objects) and (number + seed) % _EVERY == 2:
            kind = KINDS[(number // _EVERY + seed) % (len(KINDS) - (len(truth.classes) == 1))]
            objects = careless(objects, kind, len(truth.classes), rng)
        kinds[image.source, image.frame_index] = kind
        images.append(replace(image, boxes=Boxes.concat([objects, regions]), origin="human"))
    if not (path / "models").exists():
        bench.scanned(name, path, {"seed": seed, "training": {"steps": _STEPS}})
        coco.write(path / "reviewed.json", Document(truth.classes, images))
        Session(path).import_labels(path / "reviewed.json", reviewed=True)
        augment(*runtime_of(Workspace(path)))
    state, runtime = runtime_of(workspace := Workspace(path))
    train(state, runtime)
    check_reviews(state, runtime)
    flagged = map(workspace.key, (suspect.frame for suspect in Session(path).status().suspects))
    found = {(workspace.clips[key.clip].source, key.position) for key in flagged}
    return Counter((kind, frame in found) for frame, kind in kinds.items())


def careless(objects: Boxes, kind: str, classes: int, rng: np.random.Generator) -> Boxes:
    """A misplaced box is off by half its width and a quarter of its height, or the other way."""
    spoilt = rng.permutation(len(objects)) < len(objects) / 2
    if kind == "half of another class":
        others = (objects.label + rng.integers(1, classes, len(objects))) % classes
        return objects.but(label=np.where(spoilt, others, objects.label))
    if kind == "half misplaced":
        shares = rng.permuted(np.tile([0.5, 0.25], (len(objects), 1)), axis=1)
        shift = (
            shares * rng.choice([-1, 1], shares.shape) * (objects.xyxy[:, 2:] - objects.xyxy[:, :2])
        )
        return objects.moved(np.tile(shift * spoilt[:, None], 2))
    return objects[~spoilt & (kind != "emptied")]


if __name__ == "__main__":
    main()
