"""Saving a data set's images."""

import shutil
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from exchange.boxes import Array, Boxes
from exchange.request import save_image
from isa_core.api.export.layouts import YOLO_IMAGES, DataSet
from isa_core.media.clip import FrameKey
from isa_core.media.images import is_plain
from isa_core.progress import Progress

_GREY = 114
"""What Ultralytics pads images with."""


def save_images(data: DataSet, hidden: Mapping[FrameKey, Boxes], progress: Progress) -> None:
    """A source image is copied as it is, unless a loader could decode it differently. The ignore
    regions of the frames in `hidden` are painted over."""
    for number, keys in groupby(sorted(data.image_paths), lambda key: key.clip):
        clip = data.clips[number]
        paths = {k.position: data.folder / data.image_paths[k] for k in keys}
        stage = f"Saving the images of {clip.source}"
        for index, pixels in progress.track(clip.read(paths), stage, len(paths)):
            path, own = paths[index], clip.frames[index].file
            path.parent.mkdir(parents=True, exist_ok=True)
            if boxes := hidden.get(FrameKey(number, index)):
                save_image(path, _painted_over(pixels, boxes))
            elif own and _can_be_copied(clip.path / own, path):
                shutil.copyfile(clip.path / own, path)
            else:
                save_image(path, pixels)


def _can_be_copied(source: Path, target: Path) -> bool:
    """Ultralytics goes by the content too, which may not match the extension."""
    if source.suffix != target.suffix or not is_plain(source):
        return False
    with Image.open(source) as image:
        usual = f".{image.format}".lower() in (*YOLO_IMAGES, ".mpo")
    return usual or target.suffix.lower() not in YOLO_IMAGES


def _painted_over(pixels: Array, boxes: Boxes) -> Array:
    """An object's box stays as it is, also within an ignore region."""
    painted = pixels.copy()
    for x1, y1, x2, y2 in np.rint(boxes.xyxy[boxes.ignore]).astype(int).clip(0):
        painted[y1:y2, x1:x2] = _GREY
    for x1, y1, x2, y2 in np.rint(boxes.objects.xyxy).astype(int).clip(0):
        painted[y1:y2, x1:x2] = pixels[y1:y2, x1:x2]
    return painted
