"""What the columns of a YOLO row mean. Many layouts share the format, and none is marked.

After the class comes a box, a box and key points, or a polygon; then perhaps a score, and a track
id. DarkLabel and FairMOT put the id first. The data set's YAML and the other rows tell them apart.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.formats.class_lists import ClassList
from exchange.formats.label_file import FileSet, LabelFile
from exchange.formats.shapes import Shape, around, centred
from exchange.formats.values import FIX, count, number, track
from exchange.words import counted

_FAR_OUTSIDE = 2.0
"""A box may pass the image's edge, but a value beyond this is in pixels."""
_SLACK = 0.02
_ENOUGH_ROWS = 3
"""So many polygons do not all end on the image's edge by chance."""
_FILES_SAMPLED, _ROWS_SAMPLED = 200, 5


class _Row(NamedTuple):
    where: str
    label: str
    values: list[float]
    ends_in_point: bool
    """Its last value is written with a decimal point, as no id is."""


class _Columns(NamedTuple):
    outline: list[float]
    """A box's centre and size, or a polygon's points."""
    extras: list[float]


_Others = Callable[[], list[_Row]]


def shapes(file: LabelFile, listing: ClassList | None) -> list[Shape]:
    _check_end(file)
    rows = [_row(line, f"line {at}") for at, line in enumerate(file.lines, 1) if line]
    split = _layout(rows, listing, partial(file.submitted.cached, _sample, file.path.parent))
    if rows and split is _scored and len(rows[-1].values) % 2 and len(rows[-1].values) > 6:
        # The odd value may be a score, or half a point.
        odd = sum(len(row.values) % 2 for row in rows)
        _check(file.text[-1].isspace() or odd > 1, rows[-1])
    return [_shape(row, split(row), listing) for row in rows]


def _row(line: str, where: str) -> _Row:
    label, *cells = line.split()
    what = f"a value on {where}"
    values = [number(cell, what) for cell in cells]
    label = str(count(label, f"the class on {where}"))
    return _Row(where, label, values, "." in "".join(cells[-1:]))


def _layout(
    rows: list[_Row], listing: ClassList | None, others: _Others
) -> Callable[[_Row], _Columns]:
    for row in rows:
        _check(len(row.values) >= 4, row)
    longer = [row for row in rows if len(row.values) > 4]
    if not longer:
        return _scored
    if listing and listing.keypoints:
        return partial(_with_keypoints, math.prod(listing.keypoints))
    if _has_id_first(rows):
        return lambda row: _Columns(row.values[1:5], [*row.values[5:], row.values[0]])
    is_outlines = listing is not None and listing.task in ("segment", "obb")
    if not is_outlines and (flagged := _flagged_points(longer, others)):
        return partial(_with_keypoints, flagged)
    even = [row for row in longer if len(row.values) % 2 == 0]
    if even and _end_in_ids(even, others, is_outlines):
        return _tracked
    for row in longer if even else ():
        _check(len(row.values) % 2 == 0, row)
    if not is_outlines and _look_like_poses(rows) and _look_like_poses(rows + others()):
        raise BadFile(
            "its rows may be boxes with pose key points, or polygons.",
            "Add a data.yaml with the classes' `names`, and with `kpt_shape: [POINTS, 2]` (or 3) "
            "or else `task: segment`.",
        )
    if all(len(row.values) == 5 and _fits(row.values[1:]) for row in rows):
        _check_score_is_last(rows, others)
    return _scored


def _scored(row: _Row) -> _Columns:
    end = len(row.values) // 2 * 2
    return _Columns(row.values[:end], row.values[end:])


def _tracked(row: _Row) -> _Columns:
    """Ultralytics writes no id for an object that has no track yet."""
    if len(row.values) % 2 or len(row.values) == 4:
        return _scored(row)
    return _Columns(row.values[:-2], row.values[-2:])


def _with_keypoints(point_values: int, row: _Row) -> _Columns:
    if len(row.values) != 4 and not 0 <= len(row.values) - 4 - point_values <= 2:
        raise BadFile(
            f"{row.where} has {len(row.values) + 1} values, and a pose row of this data set has "
            f"{point_values + 5}. It is cut off, or `kpt_shape` is wrong.",
            FIX,
        )
    return _Columns(row.values[:4], row.values[4 + point_values :])


def _has_id_first(rows: list[_Row]) -> bool:
    """No box has its centre on the image's edge, but a triangle may start there."""
    if not all(len(row.values) in (5, 6) and row.values[0].is_integer() for row in rows):
        return False
    return all(len(row.values) == 5 for row in rows) or any(row.values[0] > 1 for row in rows)


def _flagged_points(rows: list[_Row], others: _Others) -> int:
    """How many values the key points take, where each has a visibility of 0, 1 or 2."""
    length = len(rows[0].values)

    def flags(some: list[_Row]) -> set[float]:
        same = all(len(row.values) == length for row in some)
        return {flag for row in some for flag in row.values[6::3]} if same else {-1}

    if length < 7 or length % 3 != 1 or not flags(rows) <= {0, 1, 2}:
        return 0
    if 2 in flags(rows):
        return length - 4
    found = flags(rows + [row for row in others() if len(row.values) > 4])
    return length - 4 if found <= {0, 1, 2} and (2 in found or length > 12) else 0


def _end_in_ids(rows: list[_Row], others: _Others, is_outlines: bool) -> bool:
    """The alternative is a polygon's last point, which is a whole number only on the edge."""

    def is_certain(row: _Row) -> bool:
        return any(value > 1 and value.is_integer() for value in row.values[-2:])

    def may(row: _Row) -> bool:
        return is_certain(row) or (row.values[-1].is_integer() and not row.ends_in_point)

    if any(map(is_certain, rows)):
        return True
    if not all(map(may, rows)):
        return False
    sample = [row for row in others() if len(row.values) > 4 and len(row.values) % 2 == 0]
    is_few, rows = max(len(rows), len(sample)) < _ENOUGH_ROWS, rows + sample
    if any(map(is_certain, rows)):
        return True
    if (is_few and is_outlines) or not all(
        may(row)
        and row.values[-1] not in row.values[1:-2:2]
        and (_fits(row.values[:4]) if len(row.values) == 6 else row.values[-1] == 1)
        for row in rows
    ):
        return False
    if is_few and len(rows[0].values) > 6:
        raise BadFile(
            f"{rows[0].where} ends in a polygon's point on the image's edge, or in a score and a "
            "track id.",
            "Write a point's 1 as 1.0, or remove the id.",
        )
    return True


def _look_like_poses(rows: list[_Row]) -> bool:
    """All are as long, and have their points in what would be their box. As a polygon's second
    point, the size of that box would mostly lie far from the rest."""

    def in_box(row: _Row, x: float, y: float) -> bool:
        cx, cy, width, height = row.values[:4]
        return abs(x - cx) <= 0.6 * width and abs(y - cy) <= 0.6 * height

    def holds_points(row: _Row, step: int) -> bool:
        values = row.values[4:]
        points = [values[at : at + 2] for at in range(0, len(values) - step + 1, step)]
        return _fits(row.values[:4]) and all(in_box(row, *p) for p in points if any(p))

    if len({len(row.values) for row in rows}) > 1 or len(rows[0].values) < 6:
        return False
    apart = sum(not in_box(row, *row.values[2:4]) for row in rows)
    steps = (2, 3) if len(rows[0].values) > 9 else (2,)
    held = max(sum(holds_points(row, step) for row in rows) for step in steps)
    return apart >= 0.5 * len(rows) and held >= 0.9 * len(rows)


def _check_score_is_last(rows: list[_Row], others: _Others) -> None:
    if all(_fits(row.values[:4]) for row in rows):
        return
    if all(len(row.values) == 5 and _fits(row.values[1:]) for row in others()):
        raise BadFile(
            "its boxes fit the image only if the second column is a score, and YOLO has the "
            "score last.",
            "Move it there.",
        )


def _fits(box: list[float]) -> bool:
    return all(-_SLACK <= corner <= 1 + _SLACK for corner in centred(*box))


def _shape(row: _Row, columns: _Columns, listing: ClassList | None) -> Shape:
    outline, extras = columns
    if max(map(abs, outline)) > _FAR_OUTSIDE:
        raise BadFile(f"{row.where} is in pixels, and YOLO's values run from 0 to 1.", FIX)
    if listing and row.label not in listing.names:
        raise BadFile(
            f"{row.where} has class number {row.label}, which {listing.name} does not list.",
            "Put the class list that the editor used in its place.",
        )
    name = listing.names[row.label] if listing else row.label
    shape = Shape(name, centred(*outline) if len(outline) == 4 else around(outline))
    if len(extras) == 2:
        score, identity = extras[::-1] if extras[0] > 1 else extras
        return shape._replace(score=score, track=track(identity))
    for extra in extras:
        is_last = extra == row.values[-1] and outline == row.values[: len(outline)]
        if 0 <= extra <= 1 and (not extra.is_integer() or (is_last and row.ends_in_point)):
            return shape._replace(score=extra)
        if not extra.is_integer():
            raise BadFile(
                f"{row.where} ends in {extra:g}, which is neither a score nor a track id.",
                "Give a rotated box by its four corners, and a score from 0 to 1.",
            )
        return shape._replace(track=track(extra))
    return shape


def _sample(files: FileSet, folder: PurePosixPath) -> list[_Row]:
    """Rows from all over a folder, whose files have one layout."""
    near, rows = files.cached(_by_folder).get(folder, []), list[_Row]()
    for file in near[:: 1 + len(near) // _FILES_SAMPLED]:
        with suppress(BadFile):
            lines = filter(None, LabelFile(file.path, file.content).lines)
            rows += [_row(line, "") for line in islice(lines, _ROWS_SAMPLED)]
    return [row for row in rows if len(row.values) >= 4]


def _by_folder(files: FileSet) -> dict[PurePosixPath, list[LabelFile]]:
    found: dict[PurePosixPath, list[LabelFile]] = {}
    for file in files.labels:
        if file.path.suffix.lower() == ".txt":
            found.setdefault(file.path.parent, []).append(file)
    return found


def _check(is_whole: bool, row: _Row) -> None:
    if not is_whole:
        values = counted(len(row.values) + 1, "value")
        raise BadFile(f"{row.where} has {values}, so it is cut off or no YOLO row.", FIX)


def _check_end(file: LabelFile) -> None:
    """A number that is cut short is still a number. Many editors write no last line end."""
    if not file.lines or file.text[-1].isspace():
        return
    *others, last = (cell for line in file.lines[-20:] for cell in line.split()[1:] or ["."])
    decimals = [cell.partition(".")[2] for cell in others]
    widths = set(map(len, decimals))
    padded = len(widths) == 1 and any(len(part) > 2 and part[-1] == "0" for part in decimals)
    is_short = padded and len(last.partition(".")[2]) < max(widths)
    if last.endswith(".") or (len(file.lines[-1].split()) == 5 and (is_short or last == "0")):
        raise BadFile(f"line {len(file.lines)} is cut off.", "Save or copy the file again.")
