"""MOTChallenge's text file: one to a clip, with frames and classes counted from 1.

Corners are taken as they stand, as CVAT and Datumaro take them.
"""

import re
from collections import defaultdict
from dataclasses import replace

from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.formats.class_lists import class_list
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around
from exchange.formats.values import MEND, count, number, track
from exchange.limits import MAX_FRAMES


def recognises(file: LabelFile) -> bool:
    if not file.first_line:
        return file.path.name == "gt.txt"
    return bool(re.match(r"[\d.]+\s*[,;]\s*-?[\d.]+(\s*[,;][^,;]*){4}", file.first_line))


def read(file: LabelFile) -> Document:
    """`frames.txt`, which `isa export` adds, names the frames. Without it they are numbered."""
    listing, named = class_list(file), file.companion("frames.txt")
    names = listing.names if listing else {"0": "pedestrian"}
    shapes: dict[int, list[Shape]] = defaultdict(list)
    for row, line in enumerate(file.lines, 1):
        if line.strip(",;"):
            cells = line.rstrip(",;").split(";" if ";" in line else ",")
            frame = count(cells[0], f"the frame on line {row}") - 1
            shapes[frame].append(_shape(cells, names, f"line {row}"))
    info = file.companion("seqinfo.ini")
    stated = re.search(r"(?im)^seqLength\s*=\s*(\d{1,9})", info.text) if info else None
    length = int(stated[1]) if stated else max(shapes, default=-1) + 1
    if named:
        length = len(named.lines)
    if length > MAX_FRAMES or not all(0 <= frame < length for frame in shapes):
        most = min(length, MAX_FRAMES)
        raise BadFile(f"its frames must be numbered from 1 to {most}, and are not. {MEND}")
    collector, pictures = Collector(), []
    for frame in range(length):
        name = named.lines[frame] if named else f"frame {frame + 1}"
        picture = Picture(name, collector.boxes(shapes.get(frame, []), name))
        pictures.append(picture if named else replace(picture, frame_index=frame))
    return Document(collector.classes, pictures)


def _shape(cells: list[str], names: dict[str, str], where: str) -> Shape:
    if not 6 <= len(cells) <= 10:
        raise BadFile(f"{where} has {len(cells)} values, so it is cut off or no MOT row. {MEND}")
    x, y, width, height, *rest = (number(cell, f"a value on {where}") for cell in cells[2:])
    # With ten columns, the last three are a place in the world, and there is no class.
    label = max(1, int(rest[1])) if len(rest) in (2, 3) else 1
    name = names.get(str(label - 1), f"MOT class {label}")
    score = rest[0] if rest and 0 < rest[0] < 1 else 1.0
    corners = around([x, y, x + width, y + height])
    return Shape(name, corners, track(cells[1]), rest[:1] == [0], score)
