"""Writing a round's folder."""

import shutil
import time
from collections.abc import Callable, Iterable

from PIL import Image

from exchange import coco, stability
from exchange.boxes import Array
from exchange.document import Document
from exchange.files import replacing, write_whole
from exchange.folder import RoundFolder

Pixels = Callable[[set[str]], Iterable[tuple[str, Array]]]
"""Given file names, yields each with its RGB picture."""

_README = """\
Please correct the boxes on the {count} picture(s) in this folder.

Classes: {classes}

1. Open the pictures in your box editor, and import request.json (COCO format).
   It holds the proposed boxes.
2. On every picture, delete wrong boxes, fix loose ones and wrong classes, and
   draw every object that has no box. Use only the classes above. Ids and track
   numbers do not matter.
3. Hand your work in, in one of two ways:
   - Export it as COCO (a .json or a .zip, under any name) into the folder done.
     Every picture that the file lists counts as checked, even with no boxes.
     You can hand in a few pictures at a time.
   - Or save your changes into request.json, and then make an empty file named
     DONE (or DONE.txt) beside it. Pictures you did not change count as correct.

Saving alone hands in nothing, so you can stop and come back later.

If a file cannot be used, a note ending in .PROBLEM.txt appears beside it and
says what to do. To fix a mistake later, hand in the file again under the same
name. When every picture is checked, the next round's folder appears beside
this one, unless this round was the last.
"""


def write_request(folder: RoundFolder, request: Document, pixels: Pixels) -> bool:
    """Makes the folder appear whole, or puts back what it lacks. Says whether it wrote anything.

    A file that is there is never written over, because it may hold someone's edits.
    """
    if folder.path.exists():
        if not folder.request.exists():  # some editors save by deleting and writing anew
            time.sleep(stability.SETTLE_SECONDS)
        return _fill(folder, request, pixels)
    draft = RoundFolder(folder.path.with_name(f".{folder.path.name}"))
    shutil.rmtree(draft.path, ignore_errors=True)
    _fill(draft, request, pixels)
    draft.path.rename(folder.path)
    return True


def _fill(folder: RoundFolder, request: Document, pixels: Pixels) -> bool:
    folder.done.mkdir(parents=True, exist_ok=True)
    readme = folder.path / "README.txt"
    names = [picture.file_name for picture in request.pictures]
    missing = {name for name in names if not (folder.path / name).exists()}
    complete = not missing and readme.exists() and folder.request.exists()
    for name, picture in pixels(missing):
        with replacing(folder.path / name) as draft:
            Image.fromarray(picture).save(draft, quality=95, subsampling=0)
    if not readme.exists():
        text = _README.format(count=len(names), classes=", ".join(request.classes))
        write_whole(readme, text.encode())
    if not folder.request.exists():
        coco.write(folder.request, request)
    return not complete
