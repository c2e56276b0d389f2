"""Days of simulated visits, written as the files that a user would have: pictures, a list, and outlines."""

import json
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from ringless_models.vision.outlines import Outline
from ringless_server.demo.drawing import draw_picture
from ringless_shared.io.tables import write_table

type Draw = Callable[[int, list[int], Generator], tuple[np.ndarray, list[Outline]]]


def tag_of(bird: int) -> str:
    return f"01103F{bird:04X}"


def draw_season(
    folder: Path,
    feeder: int,
    birds: Iterable[int],
    days: Iterable[date],
    per_visit: int,
    crowds: float = 0,
    draw: Draw = draw_picture,
) -> Path:
    """Birds visit once a day, in threes. Writes `list.csv` (returned), `outlines.json` and `empty.jpg`."""
    folder.mkdir(parents=True)
    Image.fromarray(draw(feeder, [], np.random.default_rng(feeder))[0]).save(folder / "empty.jpg")
    birds, rows, images, annotations = list(birds), [], [], []
    for day in days:
        random = np.random.default_rng([feeder, day.toordinal()])
        for turn, bird in enumerate(random.permutation(birds).tolist()):
            for frame in range(per_visit):
                others = [int(random.choice(birds))] if random.random() < crowds else []
                pixels, outlines = draw(feeder, random.permutation([bird, *others]).tolist(), random)
                moment = datetime.combine(day, time(9)) + timedelta(
                    minutes=50 * (turn // 3), seconds=40 * (turn % 3) + 2 * frame
                )
                name = f"{moment:%Y-%m-%d_%H-%M-%S}.jpg"
                Image.fromarray(pixels).save(folder / name, quality=88)
                rows.append((name, tag_of(bird), moment.isoformat()))
                images.append({"id": len(rows), "file_name": name})
                annotations += [{"image_id": len(rows), "segmentation": outline.polygons} for outline in outlines]
    (folder / "outlines.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    write_table(folder / "list.csv", ("file", "individual", "recorded_at"), rows)
    return folder / "list.csv"
