"""The text of `README.txt`, for an annotator who has seen nothing else."""

import textwrap
from collections.abc import Iterable, Sequence

from exchange.document import Document
from exchange.editors import Editor
from exchange.names import stem
from exchange.words import counted, listed

_TASK = (
    "On every image, delete wrong boxes, fix loose boxes and wrong classes, and draw a box around "
    "every object that has none. Use only the classes above. Ignore any track numbers."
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


def for_annotator(request: Document, editors: Sequence[Editor], round_name: str) -> str:
    images, example = counted(len(request.pictures), "image"), stem(request.pictures[0].file_name)
    parts = [
        _wrap(f"Please correct the boxes on the {images} in this folder."),
        f"Classes: {', '.join(request.classes)}",
        _wrap(_TASK),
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


def for_team(annotators: Sequence[str]) -> str:
    text = (
        f"The images are divided among {listed(annotators, len(annotators))}. Open the folder "
        "with your name, and read the README.txt in it. The request.json here lists all the "
        "images, for scripts. A file named DONE here would submit everybody's images."
    )
    return _wrap(text) + "\n"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 78, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
