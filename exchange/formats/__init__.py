"""The label formats. Each module reads one, and most write it too."""

from typing import Protocol

from exchange.document import Document
from exchange.formats import (
    coco,
    createml,
    cvat,
    dota,
    label_studio,
    labelme,
    makesense,
    mot,
    voc,
    yolo,
)
from exchange.formats.label_file import LabelFile


class Format(Protocol):
    def recognises(self, file: LabelFile) -> bool:
        """By the file's outline alone, so that `read` can say what is wrong inside it."""

    def read(self, file: LabelFile) -> Document:
        """Raises `BadFile` with the cause and the remedy."""


FORMATS: tuple[Format, ...] = (
    *(labelme, label_studio, createml, coco),
    *(voc, cvat),
    *(makesense, dota, mot, yolo),
)
