"""The HTML report: one file that holds its own styles, plots and images."""

import base64
import io
from collections.abc import Iterator
from dataclasses import astuple
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from exchange.boxes import Array
from exchange.words import counted
from isa_core.api.export.target import Target
from isa_core.api.footage import Footage, read_footage
from isa_core.api.status import Status, edits_per_frame
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.selection.base import REASONS
from isa_core.store.edits import Edits
from isa_core.store.workspace import Workspace

_FRAMES_SHOWN = 12
_LONGEST_SIDE = 960


class _UncertainFrame(NamedTuple):
    token: str
    reason: str
    size: tuple[int, int]
    jpeg: str
    """In base 64."""
    boxes: list[tuple[list[float], str, bool]]
    """Corners, class, and whether it is uncertain."""


def write_report(
    workspace: Workspace, status: Status, path: Path, progress: Progress, force: bool
) -> None:
    target = Target.of(workspace, path, force)
    target.check_file("report.html")
    footage = read_footage(workspace)
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    edits = sum((round_.edits for round_ in status.rounds), Edits())
    page = templates.get_template("page.html").render(
        name=workspace.root.name,
        now=datetime.now(),
        status=status,
        edits=edits,
        edit_count=sum(astuple(edits)),
        edits_per_frame=edits_per_frame(status),
        counted=counted,
        classes=footage.boxes_per_class(),
        uncertain=list(_uncertain_frames(footage, progress)),
    )
    with target.file() as draft:
        draft.write_bytes(page.encode(errors="replace"))


def _uncertain_frames(footage: Footage, progress: Progress) -> Iterator[_UncertainFrame]:
    """Most uncertain first. Each clip is read once."""
    keys = footage.most_uncertain(_FRAMES_SHOWN)
    images = (
        (FrameKey(clip, position), _jpeg(pixels))
        for clip, group in groupby(sorted(keys), lambda key: key.clip)
        for position, pixels in footage.clips[clip].clip.read([key.position for key in group])
    )
    jpegs = dict(progress.track(images, "Drawing uncertain frames", len(keys)))
    for key in keys:
        view = footage.clips[key.clip]
        rows = view.at(key.position)
        names = [footage.classes[label] for label in view.boxes.label[rows]]
        corners = view.boxes.xyxy[rows].round(1).tolist()
        yield _UncertainFrame(
            view.token(key.position),
            REASONS[view.uncertainty.reason[key.position]],
            view.clip.frames[key.position][:2],
            jpegs[key],
            list(zip(corners, names, view.uncertain[rows].tolist(), strict=True)),
        )


def _jpeg(pixels: Array) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
