"""The VGG Image Annotator's files: VIA 1 and 2, as JSON or CSV."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ringless_models.vision.outlines import Outline
from ringless_server.imports.annotations.shapes import Annotated, around
from ringless_shared.io.tables import TableOptions, read_table


class _Shape(BaseModel, extra="allow"):
    name: str = ""
    all_points_x: list[float] = []
    all_points_y: list[float] = []

    def numbers(self, *names: str) -> list[float]:
        return [float((self.model_extra or {})[name]) for name in names]


class _Region(BaseModel):
    shape_attributes: _Shape


class Entry(BaseModel):
    filename: str
    regions: list[_Region] | dict[str, _Region]


def table_entries(path: Path, options: TableOptions) -> list[Entry]:
    entries = []
    for _, row in read_table(path, ["region_shape_attributes"], options):
        shape = _Shape.model_validate_json(row["region_shape_attributes"] or "{}")
        name = row["#filename"] if "#filename" in row else row["filename"]
        entries.append(Entry(filename=name, regions=[_Region(shape_attributes=shape)] if shape.name else []))
    return entries


def _outline(shape: _Shape) -> Outline:
    if shape.name == "rect":
        left, top, width, height = shape.numbers("x", "y", "width", "height")
        return Outline(box=(left, top, left + width, top + height))
    if shape.name in ("circle", "ellipse"):
        across, down = shape.numbers("r", "r") if shape.name == "circle" else shape.numbers("rx", "ry")
        angles, turn = np.linspace(0, 2 * np.pi, 32, endpoint=False), float((shape.model_extra or {}).get("theta", 0))
        ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * turn)
        ring += complex(*shape.numbers("cx", "cy"))
        return Outline(box=around([np.stack([ring.real, ring.imag], 1).ravel().tolist()]))
    if shape.name in ("polygon", "polyline"):
        polygon = [value for point in zip(shape.all_points_x, shape.all_points_y, strict=True) for value in point]
        return Outline(box=around([polygon]), polygons=[polygon] if len(polygon) >= 6 else [])
    raise ValueError(f"a {shape.name} does not outline a bird")


def read(entries: list[Entry]) -> tuple[Annotated, list[str]]:
    """VIA lists every picture that was opened, so having no region does not mean having no bird."""
    annotated: Annotated = {}
    for entry in (entry for entry in entries if entry.regions):
        outlines, _ = annotated.setdefault(entry.filename, ([], None))
        regions = entry.regions.values() if isinstance(entry.regions, dict) else entry.regions
        outlines += [_outline(region.shape_attributes) for region in regions]
    blank = sum(not entry.regions for entry in entries)
    notes = [f"Left out {blank} pictures with no region, which may never have been outlined."] if blank else []
    return annotated, notes
