"""Where the bird is in a picture that no station's finder has seen, such as one that was imported."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from PIL import Image
from sqlalchemy import select

from ringless_models.runtime import load_runtime
from ringless_models.vision.finder import Finder
from ringless_server.db import schema
from ringless_server.registry.bundles import all_bundles
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle


@lru_cache(1)
def _finder(folder: Path) -> Finder | None:
    try:
        spec = bundle.verify(folder, None).finder
        return Finder(load_runtime(folder / spec.model, 1), spec) if spec else None
    except RinglessError:
        return None


def box_of_bird(study: Study, key: str, picture: Image.Image) -> Sequence[float] | None:
    """By a person's outline, a teacher's, or else the newest finder. None unless there is just one bird."""
    outlines, pictures = schema.outlines.c, schema.pictures.c
    with study.store.connect() as connection:
        if connection.scalar(select(pictures.cropped).where(pictures.id == key)):
            return None
        by_people_first = select(outlines.birds).where(outlines.picture == key).order_by(outlines.source != "person")
        outlined = connection.scalar(by_people_first)
    if outlined is not None:
        boxes = [outline["box"] for outline in outlined if outline["sure"]]
    else:
        finder = _finder(folders[-1]) if (folders := all_bundles(study)) else None
        boxes = [found.box for found in finder.find(picture)] if finder else []
    return boxes[0] if len(boxes) == 1 else None
