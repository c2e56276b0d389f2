"""MegaDetector's results, whose boxes are fractions of the picture."""

from pydantic import BaseModel

from ringless_models.vision.outlines import Outline
from ringless_server.imports.annotations.shapes import FRACTIONS, Annotated

_SURE, _POSSIBLE = 0.5, 0.1


class _Detection(BaseModel):
    category: str | int
    conf: float
    bbox: tuple[float, float, float, float]


class _Picture(BaseModel):
    file: str
    detections: list[_Detection] | None = None


class Results(BaseModel):
    images: list[_Picture]
    detection_categories: dict[str, str] = {"1": "animal"}


def read(results: Results) -> tuple[Annotated, list[str]]:
    """A picture in which it found nothing is not taken as empty, since it can miss a small bird."""
    animals = {key for key, name in results.detection_categories.items() if name.strip().lower() in ("animal", "bird")}
    annotated: Annotated = {}
    for picture in results.images:
        outlines = []
        for found in picture.detections or []:
            if str(found.category) in animals and found.conf >= _POSSIBLE:
                left, top, width, height = found.bbox
                outlines.append(Outline(box=(left, top, left + width, top + height), sure=found.conf >= _SURE))
        if any(outline.sure for outline in outlines):
            annotated[picture.file] = outlines, FRACTIONS
    notes = [f"These boxes are model-labelled. Every animal with a confidence of {_SURE} or more is taken for a bird."]
    if left_out := len(results.images) - len(annotated):
        notes.append(f"Left out {left_out} pictures in which MegaDetector was sure of no animal.")
    return annotated, notes
