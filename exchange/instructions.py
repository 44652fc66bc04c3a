"""The text of `README.txt`, for an annotator who has seen nothing else."""

import textwrap
from collections.abc import Sequence

from exchange.document import Document
from exchange.editors import Editor
from exchange.names import stem
from exchange.words import counted

_TASK = (
    "On every image, delete wrong boxes, fix loose ones and wrong classes, and draw every "
    "object that has no box. Use the classes above. Track numbers may be left as they are."
)
_ALL_AT_ONCE = (
    "If your editor saves into this folder and you have seen every image, you can also submit "
    "all at once: make an empty file named DONE (or DONE.txt) here. Images that you did not "
    "change then count as correct. If you changed none, tick them instead: that shows isa how "
    "good its labels are, so that it asks for fewer."
)
_CLOSING = (
    "Saving alone submits nothing, so you can stop and come back later.",
    "If you got this folder as a zip, zip it again when you have finished, and send it back.",
    "If a file cannot be used, a note ending in .PROBLEM.txt appears beside it and says what to "
    "do. To fix a mistake later, export again into done, under a name that nobody else uses. "
    "When every image is checked, the next round's folder appears, unless this was the last.",
)


def for_annotator(request: Document, editors: Sequence[Editor], round_name: str) -> str:
    count, example = len(request.pictures), stem(request.pictures[0].file_name)
    parts = [
        _wrap(f"Please correct the boxes on the {counted(count, 'image')} in this folder."),
        f"Classes: {', '.join(request.classes)}",
        _wrap(_TASK),
    ]
    if len(editors) > 1:
        parts.append("Use any one of these editors.")
    for editor in editors:
        steps = (editor.opening, "Correct the boxes.", editor.handing_in)
        numbered = (
            _wrap(f"{number}. " + step.format(round=round_name, stem=example), "   ")
            for number, step in enumerate(steps, 1)
        )
        parts.append("\n".join([editor.title, "-" * len(editor.title), *numbered]))
    notes = [*[_ALL_AT_ONCE] * any(editor.saves_in_place for editor in editors), *_CLOSING]
    closing = ["Good to know", "------------", *(_wrap(f"- {note}", "  ") for note in notes)]
    return "\n\n".join([*parts, "\n".join(closing), _reasons(request)]) + "\n"


def _reasons(request: Document) -> str:
    lines = (f"{image.file_name}: {image.reason}" for image in request.pictures)
    return "\n".join(["Why these images", "------------------", *lines])


def for_team(annotators: Sequence[str]) -> str:
    text = (
        f"This round is shared by {', '.join(annotators)}. Open the folder with your name, and "
        "read the README.txt in it. The request.json here lists the whole round, for scripts. "
        "A file named DONE here would submit everybody's images."
    )
    return _wrap(text) + "\n"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 78, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
