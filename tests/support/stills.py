"""Generated images of red discs and blue blocks, with their truth."""

import cv2
import numpy as np
from PIL import Image

from exchange.boxes import Boxes
from exchange.document import Document, ImageLabels
from exchange.formats import coco

CLASSES = ["disc", "block"]


def draw(rng, size, sides):
    """One object for each of the `sides` that finds room, on a mottled ground."""
    ground = rng.integers(70, 150, (5, 5, 1)) + rng.integers(0, 25, (5, 5, 3))
    image = cv2.resize(ground.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    boxes, labels = [], []
    for side in sides:
        extent = np.minimum(np.round(side * rng.uniform(0.85, 1.15, 2)).astype(int), size)
        low = rng.integers(0, size - extent + 1)
        box, label = np.r_[low, low + extent], int(rng.integers(2))
        if any((np.minimum(box[2:], b[2:]) > np.maximum(box[:2], b[:2])).all() for b in boxes):
            continue
        if label:
            image[box[1] : box[3], box[0] : box[2]] = (30, 60, 240)
        else:
            centre = tuple((low + extent / 2 - 0.5).tolist())
            cv2.ellipse(image, (centre, tuple(extent.tolist()), 0), (240, 40, 40), -1)
        boxes.append(box)
        labels.append(label)
    return image, Boxes.of(boxes, labels)


def make_stills(folder, count, sizes=((192, 128), (128, 160), (96, 96)), sides=None, first=0):
    """Writes the images, and returns the path of their truth beside the folder."""
    rng, pictures = np.random.default_rng(first), []
    folder.mkdir(exist_ok=True, parents=True)
    for index in range(first, first + count):
        size = sizes[index % len(sizes)]
        own = sides(index, size) if sides else [min(size) / 4] * (1 + index % 3)
        pixels, boxes = draw(rng, size, own)
        Image.fromarray(pixels).save(folder / f"still{index}.png")
        pictures.append(ImageLabels(f"still{index}.png", boxes, *size, folder.name, index))
    coco.write(
        truth := folder.with_name(f"{folder.name}-{first}.json"), Document(CLASSES, pictures)
    )
    return truth
