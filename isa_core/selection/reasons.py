"""Why a frame is asked for. A session stores the names, and people read the sentences."""

SPREAD, CUT, RANDOM, WISH = "spread", "cut", "random", "wish"
VARIETY, BATCH = "variety", "batch"

REASONS = {
    SPREAD: "It is far from any reviewed frame.",
    CUT: "It is next to a cut.",
    RANDOM: "It was drawn at random, to measure the quality of the labels.",
    WISH: "Someone asked for it.",
    VARIETY: "It stands for pictures that are unlike the reviewed ones.",
    BATCH: "It is next in the order that was set.",
    "new": "It has an object that nobody has confirmed.",
    "end": "An object appears or disappears near it.",
    "crossing": "Objects cross or hide each other.",
    "bend": "An object leaves the straight line between its reviewed boxes.",
    "faint": "An object is hard to detect.",
}
