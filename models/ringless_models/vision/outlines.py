"""What the finder learns from: where the birds are in a picture, according to a person or a teacher."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import cv2
import numpy as np
from pycocotools import mask as coco
from pydantic import field_validator

from ringless_models.vision.pictures import MAX_PIXELS
from ringless_shared.frozen import Frozen
from ringless_shared.records import Box


class Outline(Frozen):
    """In pixels of the upright picture. An outline that is not `sure` teaches neither bird nor background."""

    box: Box
    polygons: list[list[float]] = []
    sure: bool = True

    @field_validator("polygons")
    @classmethod
    def _are_points(cls, polygons: list[list[float]]) -> list[list[float]]:
        if any(len(polygon) % 2 or len(polygon) < 6 for polygon in polygons):
            raise ValueError("a polygon needs an x and a y for each of three or more points")
        return polygons

    def mask(self, width: int, height: int, scale: float = 1) -> np.ndarray:
        """The polygons filled, or the box where there are none, in a picture scaled to this size."""
        left, top, right, bottom = self.box
        polygons = self.polygons or [[left, top, right, top, right, bottom, left, bottom]]
        shapes = coco.frPyObjects([[value * scale for value in polygon] for polygon in polygons], height, width)
        return coco.decode(coco.merge(shapes)).astype(bool)


@dataclass(frozen=True)
class Outlined:
    path: Path
    outlines: list[Outline]


def trace(mask: np.ndarray) -> list[list[float]]:
    contours, _ = cv2.findContours(np.ascontiguousarray(mask, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    simple = (cv2.approxPolyDP(contour, 0.7, True) for contour in contours)
    return [(contour.ravel() + 0.5).tolist() for contour in simple if len(contour) >= 3]


class RunLengths(TypedDict):
    """A mask as COCO stores it. `size` is the height and the width, and `counts` may be compressed to text."""

    size: list[int]
    counts: list[int] | str


def trace_run_lengths(segmentation: RunLengths) -> list[list[float]]:
    height, width = segmentation["size"]
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"a mask may have {MAX_PIXELS:,} pixels at most")
    if isinstance(segmentation["counts"], list):
        if sum(segmentation["counts"]) != height * width:
            raise ValueError("a mask's run lengths do not add up to its size")
        segmentation = coco.frPyObjects(segmentation, height, width)
    return trace(coco.decode(segmentation))
