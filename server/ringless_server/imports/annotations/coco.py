"""COCO files, including COCO Camera Traps and CVAT's export."""

from collections import defaultdict

from pydantic import BaseModel, ConfigDict

from ringless_models.vision.outlines import Outline, RunLengths, trace_run_lengths
from ringless_server.imports.annotations.shapes import Annotated, around, birds_among, turned


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Category(_Part):
    id: str
    name: str


class _Picture(_Part):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Attributes(_Part):
    rotation: float = 0


class _Runs(_Part):
    size: tuple[int, int]
    counts: list[int] | str


class _Annotation(_Part):
    image_id: str
    category_id: str | None = None
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _Runs | None = None
    iscrowd: int | None = None
    attributes: _Attributes | list[object] | None = None


class Coco(_Part):
    images: list[_Picture]
    annotations: list[_Annotation]
    categories: list[_Category] | None = None


def _outline(annotation: _Annotation) -> Outline | None:
    """None for a label that is about the whole picture."""
    if isinstance(shape := annotation.segmentation or [], _Runs):
        polygons = trace_run_lengths(RunLengths(size=list(shape.size), counts=shape.counts))
    else:
        polygons = [part for part in shape if len(part) >= 6]
    if annotation.bbox:
        left, top, width, height = annotation.bbox
        degrees = annotation.attributes.rotation if isinstance(annotation.attributes, _Attributes) else 0
        box = turned((left, top, left + width, top + height), degrees)
    elif polygons:
        box = around(polygons)
    else:
        return None
    return Outline(box=box, polygons=polygons, sure=not annotation.iscrowd)


def read(coco: Coco) -> tuple[Annotated, list[str]]:
    names = {category.id: category.name for category in coco.categories or []}
    categories = [names.get(key := str(annotation.category_id), key) for annotation in coco.annotations]
    birds, notes = birds_among(set(categories))
    outlines, boxless = defaultdict(list), set()
    for annotation, category in zip(coco.annotations, categories, strict=True):
        if category in birds and (outline := _outline(annotation)):
            outlines[annotation.image_id].append(outline)
        elif category in birds:
            boxless.add(annotation.image_id)
    if orphans := set(outlines) - {picture.id for picture in coco.images}:
        raise ValueError(f"an annotation is for image {min(orphans)}, which is not listed")
    if boxless := boxless - set(outlines):
        notes.append(f"Left out {len(boxless)} pictures that are said to show a bird, and have no box for it.")
    annotated: Annotated = {}
    for picture in (picture for picture in coco.images if picture.id not in boxless):
        size = (int(picture.width), int(picture.height)) if picture.width and picture.height else None
        annotated[picture.file_name] = outlines[picture.id], size
    return annotated, notes
