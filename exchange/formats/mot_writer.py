"""Writing MOTChallenge's text file and its sequence description."""

from collections.abc import Iterator
from fractions import Fraction

from exchange.document import Document
from exchange.formats.shapes import shapes_of
from exchange.formats.values import as_text


def lines(document: Document) -> Iterator[str]:
    """Frames are numbered in their order. An ignore region has 0 in the seventh column."""
    for frame, image in enumerate(document.pictures, 1):
        shapes = shapes_of(image, document.classes)
        for label, shape in zip(image.boxes.label, shapes, strict=True):
            x1, y1, x2, y2 = shape.corners
            box = ",".join(map(as_text, (x1, y1, x2 - x1, y2 - y1)))
            yield f"{frame},{shape.track},{box},{int(not shape.ignore)},{label + 1},1\n"


def seqinfo_text(name: str, document: Document, fps: Fraction) -> str:
    first = document.pictures[0]
    return (
        f"[Sequence]\nname={name}\nimDir=img1\nframeRate={max(1, round(fps))}\n"
        f"seqLength={len(document.pictures)}\n"
        f"imWidth={first.width}\nimHeight={first.height}\nimExt=.jpg\n"
    )
