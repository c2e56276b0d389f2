"""A sample of labelled pictures, grouped as a station would vote over them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from PIL import Image

from ringless_models.splits import spread
from ringless_models.vision.pictures import open_picture
from ringless_server.datasets.sight import Labelled
from ringless_shared.errors import RinglessError

_PICTURES_A_VISIT = 8
_VISIT_GAP_SECONDS = 60


def as_visits(pictures: list[Labelled], most: int) -> list[list[Labelled]]:
    """Pictures with a day and no time make one visit, since they may all be from one."""
    days: dict[object, list[Labelled]] = defaultdict(list)
    for picture in pictures:
        days[picture.individual, picture.day, picture.station, bool(np.isnan(picture.time))].append(picture)
    visits: list[list[Labelled]] = []
    for own in days.values():
        for before, picture in zip([None, *own], own, strict=False):
            if before is None or picture.time - before.time > _VISIT_GAP_SECONDS:
                visits.append([])
            visits[-1].append(picture)
    # Every bird has its share, however often it came.
    chosen = (visits[index] for index in spread(np.array([visit[0].individual for visit in visits]), most))
    return [visit[:: -(-len(visit) // _PICTURES_A_VISIT)] for visit in chosen]


def opened(visit: list[Labelled]) -> Iterator[tuple[Labelled, Image.Image]]:
    """Those that can be read."""
    for item in visit:
        try:
            yield item, open_picture(item.path)
        except RinglessError:
            continue
