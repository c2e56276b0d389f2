"""Reading outlines from COCO files and from the VGG Image Annotator's (VIA 1 and 2, JSON or CSV)."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from ringless_models.vision.outlines import Outline, RunLengths, trace_run_lengths
from ringless_shared.errors import RinglessError, explain
from ringless_shared.io.tables import AS_USUAL, TableOptions, read_table
from ringless_shared.io.text import read_text

Annotated = dict[str, tuple[list[Outline], tuple[int, int] | None]]
"""By file name: the outlines, and the size of the picture that they were drawn on, where stated."""


def read_annotations(path: Path, options: TableOptions = AS_USUAL) -> tuple[Annotated, list[str]]:
    """The outlines, and notes on what was left out."""
    try:
        if path.suffix.lower() == ".csv":
            return _via(_via_table(path, options))
        data = json.loads(read_text(path, options.encoding))
        if "images" in data and "annotations" in data:
            return _coco(data)
        return _via(list(data.get("_via_img_metadata", data).values()))
    except json.JSONDecodeError as error:
        raise RinglessError(f"{path} does not hold valid JSON: {error}") from None
    except ValidationError as error:
        raise RinglessError(f"{path} has a broken outline: {explain(error)}") from None
    except KeyError as error:
        raise RinglessError(f"{path} is neither COCO nor VIA annotations: {error} is missing") from None
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise RinglessError(f"{path} is neither COCO nor VIA annotations: {error}") from None


def _around(polygons: list[list[float]]) -> tuple[float, float, float, float]:
    points = np.concatenate(polygons).astype(float).reshape(-1, 2)
    return (*points.min(0), *points.max(0))


def _coco(data: dict[str, Any]) -> tuple[Annotated, list[str]]:
    categories = {str(category["id"]): str(category["name"]) for category in data.get("categories") or []}
    used = {str(annotation.get("category_id")) for annotation in data["annotations"]}
    # Where there is a category called bird, the others are not birds; otherwise they are taken for species.
    birds = {key for key in used if categories.get(key, "").strip().lower() in ("bird", "birds")} or used
    outlines = defaultdict(list)
    for annotation in data["annotations"]:
        if str(annotation.get("category_id")) not in birds:
            continue
        shape = annotation.get("segmentation") or []
        polygons = (
            trace_run_lengths(RunLengths(size=shape["size"], counts=shape["counts"]))
            if isinstance(shape, dict)
            else [part for part in shape if len(part) >= 6]
        )
        if annotation.get("bbox"):
            left, top, width, height = map(float, annotation["bbox"])
            box = left, top, left + width, top + height
        else:
            box = _around(polygons)
        outlines[str(annotation["image_id"])].append(
            Outline(box=box, polygons=polygons, sure=not int(annotation.get("iscrowd") or 0))
        )
    if orphans := set(outlines) - {str(image["id"]) for image in data["images"]}:
        raise ValueError(f"an annotation is for image {min(orphans)}, which is not listed")
    annotated: Annotated = {}
    for image in data["images"]:
        size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
        annotated[str(image["file_name"])] = outlines[str(image["id"])], size
    taken, left_out = (sorted(categories.get(key, key) for key in keys) for keys in (birds, used - birds))
    notes = [f"Taken as birds: {', '.join(taken)}."] if len(taken) > 1 else []
    return annotated, notes + ([f"Left out as not birds: {', '.join(left_out)}."] if left_out else [])


def _via_table(path: Path, options: TableOptions) -> list[dict[str, Any]]:
    entries = []
    for _, row in read_table(path, ["region_shape_attributes"], options):
        shape = json.loads(row["region_shape_attributes"] or "{}")
        name = row["#filename"] if "#filename" in row else row["filename"]
        entries.append({"filename": name, "regions": [{"shape_attributes": shape}] if shape else []})
    return entries


def _via(entries: list[dict[str, Any]]) -> tuple[Annotated, list[str]]:
    annotated: Annotated = {}
    blank = 0
    for entry in entries:
        regions = entry["regions"]
        regions = list(regions.values()) if isinstance(regions, dict) else regions
        # VIA lists every picture that was opened, so having no region does not mean having no bird.
        if regions:
            outlines, _ = annotated.setdefault(str(entry["filename"]), ([], None))
            outlines += [_via_outline(region["shape_attributes"]) for region in regions]
        blank += not regions
    return annotated, [
        f"Left out {blank} pictures with no region, which may never have been outlined."
    ] if blank else []


def _via_outline(shape: dict[str, Any]) -> Outline:
    if shape["name"] == "rect":
        left, top, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
        return Outline(box=(left, top, left + width, top + height))
    if shape["name"] in ("circle", "ellipse"):
        angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
        ring = float(shape.get("r") or shape["rx"]) * np.cos(angles) + 1j * float(
            shape.get("r") or shape["ry"]
        ) * np.sin(angles)
        ring = ring * np.exp(1j * float(shape.get("theta", 0))) + complex(float(shape["cx"]), float(shape["cy"]))
        return Outline(box=_around([np.stack([ring.real, ring.imag], 1).ravel().tolist()]))
    if shape["name"] in ("polygon", "polyline"):
        polygon = [
            float(value) for point in zip(shape["all_points_x"], shape["all_points_y"], strict=True) for value in point
        ]
        return Outline(box=_around([polygon]), polygons=[polygon] if len(polygon) >= 6 else [])
    raise ValueError(f"a {shape['name']} does not outline a bird")
