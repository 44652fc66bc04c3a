"""What `--model` can name, besides a checkpoint on the hub."""

from pathlib import Path

FASTER_RCNN = "fasterrcnn_resnet50_fpn"
SSD_LITE = "ssdlite320_mobilenet_v3_large"
LE_DETECTOR = "fasterrcnn_resnet50_fpn_gn"
BUILT_IN = (FASTER_RCNN, SSD_LITE, LE_DETECTOR)

CARD = "isa-model.json"
DETECTOR = "detector"
"""In the folder of a model that isa has adapted."""


def is_adapted(model: str) -> bool:
    return Path(model, CARD).is_file()


def detector_of(model: str) -> str:
    return str(Path(model, DETECTOR)) if is_adapted(model) else model
