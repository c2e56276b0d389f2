"""What the formats of outlines share."""

from collections.abc import Collection

import numpy as np

from ringless_models.vision.outlines import Outline
from ringless_shared.records import Box

type Annotated = dict[str, tuple[list[Outline], tuple[int, int] | None]]
"""By file name: the outlines, and the size of the picture that they were drawn on, where stated."""

FRACTIONS = 1, 1
"""In place of a size, for boxes that are given as fractions of the picture."""

_NEVER_BIRDS = {"empty", "blank", "human", "person", "vehicle", "car"}


def around(polygons: list[list[float]]) -> Box:
    points = np.concatenate(polygons).astype(float).reshape(-1, 2)
    return (*points.min(0), *points.max(0))


def turned(box: Box, degrees: float) -> Box:
    """The upright box round one that is turned about its middle."""
    if not degrees:
        return box
    left, top, right, bottom = box
    cosine, sine = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
    reach = np.array([[cosine, sine], [sine, cosine]]) @ (right - left, bottom - top) / 2
    middle = np.array([left + right, top + bottom]) / 2
    return (*(middle - reach).round(6), *(middle + reach).round(6))


def birds_among(categories: Collection[str]) -> tuple[set[str], list[str]]:
    """Where one is called bird, the others are not birds; otherwise they are taken for species. Also gives notes."""
    birds = {name for name in categories if name.strip().lower() in ("bird", "birds")}
    birds = birds or {name for name in categories if name.strip().lower() not in _NEVER_BIRDS}
    notes = [f"Taken as birds: {', '.join(sorted(birds))}."] if len(birds) > 1 else []
    if others := sorted(set(categories) - birds):
        notes.append(f"Left out as not birds: {', '.join(others)}.")
    return birds, notes
