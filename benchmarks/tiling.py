"""Small objects in large frames, with and without tiles: `python -m benchmarks.tiling SET`."""

import tempfile
from itertools import product
from pathlib import Path

import click
import numpy as np
from PIL import Image

from benchmarks.runs import print_table
from benchmarks.sets import TruthSet
from exchange.boxes import Boxes
from isa_core import Progress, predict
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips
from isa_core.metrics import count_errors
from isa_core.sampling import centred
from isa_core.settings import DEFAULT_MODEL

_UHD = 3840, 2160


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--images", default=2, show_default=True)
def main(folder: Path, model: str, images: int) -> None:
    """The set's frames are laid side by side into 4K images, which the plain detector labels."""
    footage = TruthSet.load(folder)
    clip = index_clips(find_footage([footage.media]), "frames", Progress())[0]
    (width, height), true = clip.frames[0][:2], footage.clips()[clip.source]
    corners = list(
        product(range(0, _UHD[0] - width + 1, width), range(0, _UHD[1] - height + 1, height))
    )
    frames = list(clip.read(centred(images * len(corners), len(clip))))
    with tempfile.TemporaryDirectory() as scratch:
        (media := Path(scratch, "media")).mkdir()
        truths, rows = [], []
        for number in range(images):
            canvas, boxes = np.zeros((_UHD[1], _UHD[0], 3), np.uint8), []
            for (x, y), (index, pixels) in zip(corners, frames[number::images], strict=True):
                canvas[y : y + height, x : x + width] = pixels
                boxes.append(true[index].moved(np.array([x, y, x, y])))
            Image.fromarray(canvas).save(media / f"{number}.bmp")
            truths.append(Boxes.concat(boxes))
        for tiles in (1, 2, 4):
            output = Path(scratch, "labels.json")
            found = predict(
                model, media, output, classes=footage.truth.classes, folders="images", tiles=tiles
            )
            counts = count_errors([image.boxes for image in found.pictures], truths, 0.5)
            rows.append((tiles, counts.right, counts.false, counts.missed, f"{counts.f1:.3f}"))
    print_table(("Tiles", "Right", "False", "Missed", "F1"), rows)


if __name__ == "__main__":
    main()
