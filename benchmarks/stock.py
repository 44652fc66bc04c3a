"""The pretrained detector as stock transformers runs it, at the footage's own size."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from exchange.boxes import Array, Boxes
from exchange.document import Document
from isa_core import Progress
from isa_core.detection.class_names import counterparts
from isa_core.detection.detectors.download import locate
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips
from isa_core.store.labels import describe

THRESHOLD = 0.85


class StockDetector:
    def __init__(self, model: str, device: torch.device | str = "cpu") -> None:
        folder = locate(model, Progress())
        self._processor = AutoImageProcessor.from_pretrained(folder, do_resize=False)
        network = AutoModelForObjectDetection.from_pretrained(folder, use_kernels=False)
        self._model = network.eval().to(device)

    def label(self, media: Path, classes: list[str], progress: Progress) -> Document:
        """The "detector alone" baseline: every box over the threshold, on every frame."""
        names = self._model.config.id2label
        columns = counterparts(classes, [names[n] for n in range(len(names))])
        ours = {column: label for label, group in enumerate(columns) for column in group}
        pictures = []
        for clip in index_clips(find_footage([media]), "frames", progress):
            for index, pixels in progress.track(clip.read(), "Stock detector", len(clip)):
                found = self.detect(pixels) if ours else Boxes.of()
                found = found.but(label=[ours.get(label, -1) for label in found.label])
                pictures.append(describe(clip, index, found[found.label >= 0], f"{index}.jpg"))
        return Document(classes, pictures)

    @torch.inference_mode()
    def detect(self, pixels: Array) -> Boxes:
        inputs = self._processor(images=pixels, return_tensors="pt")
        output = self._model(**inputs.to(self._model.device))
        (found,) = self._processor.post_process_object_detection(
            output, threshold=THRESHOLD, target_sizes=[pixels.shape[:2]]
        )
        boxes = Boxes.of(*(found[key].cpu().numpy() for key in ("boxes", "labels", "scores")))
        return boxes.clipped(pixels.shape[1], pixels.shape[0])

    def seconds_to_detect(self, pixels: Array) -> float:
        return _median_seconds(lambda: self.detect(pixels))

    def seconds_to_fine_tune(self, pixels: Array) -> float:
        """One step on one frame. It spoils the weights, so it is the last thing to measure."""
        inputs = self._processor(images=pixels, return_tensors="pt")
        target = {"class_labels": torch.tensor([1]), "boxes": torch.tensor([[0.5, 0.5, 0.1, 0.2]])}
        optimiser = torch.optim.AdamW(self._model.train().parameters(), lr=1e-5)

        def step() -> None:
            optimiser.zero_grad()
            self._model(**inputs, labels=[target]).loss.backward()
            optimiser.step()

        return _median_seconds(step)


def _median_seconds(work: Callable[[], object]) -> float:
    work()  # the first call also allocates
    times = []
    for _ in range(9):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)
