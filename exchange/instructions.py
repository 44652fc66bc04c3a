"""The text of `README.txt`, for an annotator who has seen nothing else."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from exchange.document import Document
from exchange.editors import Editor
from exchange.errors import IsaError
from exchange.limits import MAX_GUIDE_BYTES
from exchange.names import stem
from exchange.words import counted, listed

_TASK = (
    "On every image, delete wrong boxes, fix loose boxes and wrong classes, and draw a box around "
    "every object that has none. Use only the classes above. Track numbers need no checking, "
    "but if you change them, one object gets one number on all the images."
)
_REGIONS = (
    "Some images have a striped area, or a box that is marked as a crowd or as difficult. "
    "Whatever is in there is ignored, so leave it as it is."
)
_ALL_AT_ONCE = (
    "If your editor saves into this folder and you have seen every image, you can also submit "
    "all at once: make an empty file named DONE (or DONE.txt) here. Images that you did not "
    "change then count as correct. If you changed none, tick each one instead: that shows that "
    "you checked them, and can mean fewer images to check later."
)
_CLOSING = (
    "Saving does not submit your work, so you can stop and come back later.",
    "If you got this folder as a zip, zip it again when you have finished, and send it back.",
    "If a file cannot be used, a note ending in .PROBLEM.txt appears beside it and says what to "
    "do. To fix a mistake later, export again into the folder done, under a name of your own. "
    "When every image is checked, a new folder appears if there are more images to check.",
)


def read_guide(path: Path) -> str:
    """A project's own labelling rules, from a text file."""
    remedy = "Save the rules as plain text, in UTF-8."
    if not path.is_file():
        raise IsaError(f"{path}: no such file. Name a text file with the labelling rules.")
    if path.stat().st_size > MAX_GUIDE_BYTES:
        raise IsaError(f"{path}: a guide may have {MAX_GUIDE_BYTES:,} bytes. Shorten it.")
    content = path.read_bytes()
    try:
        text = "\n".join(content.decode(json.detect_encoding(content)).splitlines()).strip("\n")
    except UnicodeDecodeError as error:
        raise IsaError(f"{path}: it is not UTF-8 text. {remedy}") from error
    if not text.strip() or "\0" in text or text.startswith(("%PDF", "{\\rtf")):
        raise IsaError(f"{path}: it is {'no plain text' if text.strip() else 'empty'}. {remedy}")
    return text


def for_annotator(
    request: Document, editors: Sequence[Editor], round_name: str, guide: str = ""
) -> str:
    images, example = counted(len(request.pictures), "image"), stem(request.pictures[0].file_name)
    parts = [
        *filter(None, [guide]),
        _wrap(f"Please correct the boxes on the {images} in this folder."),
        f"Classes: {', '.join(request.classes)}",
        _wrap(_TASK),
        *[_wrap(_REGIONS)] * any(image.boxes.ignore.any() for image in request.pictures),
    ]
    if len(editors) > 1:
        parts.append("Use any one of these editors.")
    for editor in editors:
        steps = (editor.opening, "Correct the boxes.", editor.submitting)
        numbered = (
            _wrap(f"{number}. " + step.format(round=round_name, stem=example), "   ")
            for number, step in enumerate(steps, 1)
        )
        parts.append(_section(editor.title, numbered))
    notes = [*[_ALL_AT_ONCE] * any(editor.saves_in_place for editor in editors), *_CLOSING]
    parts.append(_section("Good to know", (_wrap(f"- {note}", "  ") for note in notes)))
    reasons = (f"{image.file_name}: {image.reason}" for image in request.pictures)
    return "\n\n".join([*parts, _section("Why each image was chosen", reasons)]) + "\n"


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n".join([title, "-" * len(title), *lines])


def for_team(annotators: Sequence[str], guide: str = "") -> str:
    text = (
        f"The images are divided among {listed(annotators, len(annotators))}. Open the folder "
        "with your name, and read the README.txt in it. The request.json here lists all the "
        "images, for scripts. A file named DONE here would submit everybody's images."
    )
    return "\n\n".join(filter(None, (guide, _wrap(text)))) + "\n"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 78, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
