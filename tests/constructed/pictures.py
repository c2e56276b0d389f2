"""Birds that the constructed models cannot mistake: ovals with a chequer of strong colours, on a grey feeder."""

from functools import cache, partial

import numpy as np
from PIL import Image, ImageDraw

from ringless_models.vision.outlines import Outline
from ringless_server.demo import season
from ringless_server.demo.drawing import HEIGHT, WIDTH

_COLOURS = np.array([(230, 30, 30), (220, 220, 30), (30, 220, 30), (30, 220, 220), (30, 30, 230), (220, 30, 220)])
_CHEQUER = 7, 5
_SIZE = np.array([100, 150])


@cache
def _feeder(feeder):
    greys = np.random.default_rng([feeder, 2]).integers(90, 170, (6, 10), dtype=np.uint8)
    return Image.fromarray(greys).resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR).convert("RGB")


def _plumage(bird):
    return Image.fromarray(np.random.default_rng([bird, 1]).choice(_COLOURS, _CHEQUER).astype(np.uint8))


def draw_picture(feeder, birds, random):
    """Up to three birds side by side, which never touch, and their outlines. A bird's number decides its colours."""
    picture, outlines = _feeder(feeder).copy(), []
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    for place, bird in enumerate(birds):
        size = np.rint(_SIZE * random.uniform(0.9, 1.1)).astype(int)
        centre = WIDTH * (place + random.uniform(0.42, 0.58)) / len(birds), random.uniform(120, HEIGHT - 120)
        corner = np.rint(centre - size / 2).astype(int)
        oval, mask = (np.c_[np.cos(turn), np.sin(turn)] + 1) * size / 2, Image.new("L", size.tolist())
        ImageDraw.Draw(mask).polygon(oval.ravel().tolist(), 255)
        picture.paste(_plumage(bird).resize(mask.size, Image.Resampling.NEAREST), corner.tolist(), mask)
        box = (*corner.tolist(), *(corner + size).tolist())
        outlines.append(Outline(box=box, polygons=[(oval + corner).round(1).ravel().tolist()]))
    light = random.uniform(0.9, 1.1)
    return np.array(picture.point(lambda level: min(255, round(level * light)))), outlines


draw_season = partial(season.draw_season, draw=draw_picture)
