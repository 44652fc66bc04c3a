"""A video with the boxes drawn on it."""

import colorsys
from pathlib import Path

import cv2

from exchange.boxes import Array
from exchange.document import Document, Picture
from isa_core.media.video import read_video, write_video

_GOLDEN_TURN = 0.618


def write_overlay(video: Path, labels: Document, target: Path, fps: int) -> None:
    """`labels` lists the video's frames in order. Each track has its own colour."""
    frames = read_video(video, set(range(len(labels.pictures))))
    drawn = (_draw(pixels, labels.pictures[index], labels.classes) for index, pixels in frames)
    write_video(target, drawn, fps)


def _draw(pixels: Array, picture: Picture, classes: list[str]) -> Array:
    boxes = picture.boxes
    for corners, label, track in zip(boxes.xyxy, boxes.label, boxes.track, strict=True):
        x1, y1, x2, y2 = (round(value) for value in corners)
        colour = [255 * part for part in colorsys.hsv_to_rgb(track * _GOLDEN_TURN % 1, 0.6, 1)]
        cv2.rectangle(pixels, (x1, y1), (x2, y2), colour, 2)
        _write(pixels, f"{classes[label]} {track}", (x1, max(12, y1 - 5)), colour)
    who = "reviewed" if picture.origin == "human" else "model"
    _write(pixels, f"frame {picture.frame_index}: {who}", (8, 18), [255, 255, 255])
    return pixels


def _write(pixels: Array, text: str, at: tuple[int, int], colour: list[float]) -> None:
    cv2.putText(pixels, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
