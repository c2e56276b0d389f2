"""Pictures, spectrograms and sound for the pages, by their records' ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from PIL import Image
from sqlalchemy import Table, select

from ringless_models.sound.clip import Clip
from ringless_models.sound.files import stretches
from ringless_models.sound.spectrogram import above_noise, full_power
from ringless_models.vision.pictures import open_picture, picture_size, to_jpeg
from ringless_server.db import schema
from ringless_server.web.cropping import box_of_bird
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.routing import TheDashboard
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import inside

router = APIRouter(tags=["media"])

_KEEP = {"Cache-Control": "private, max-age=604800, immutable"}
_KEEP_BRIEFLY = {"Cache-Control": "private, max-age=600"}
_MARGIN = 0.08
_LONGEST_SECONDS = 120
_SPECTROGRAM = (640, 200)


def _file(dashboard: Dashboard, table: Table, key: str) -> Path:
    with dashboard.study.store.connect() as connection:
        path = connection.scalar(select(table.c.path).where(table.c.id == key, table.c.arrived.is_not(None)))
    if path is None:
        raise RinglessError("the study has no such file")
    return inside(dashboard.study.media, path)


def _cut(picture: Image.Image, box: Sequence[float]) -> Image.Image:
    left, top, right, bottom = box
    reach = max(right - left, bottom - top, 1) * (0.5 + _MARGIN)
    middle = np.array([left + right, top + bottom] * 2) / 2
    square = (middle + reach * np.array([-1, -1, 1, 1])).clip(0, picture.size * 2)
    left, top, right, bottom = square.round().astype(int).tolist()
    if min(right - left, bottom - top) < 1:
        raise RinglessError("the box is outside the picture")
    return picture.crop((left, top, right, bottom))


@router.get("/api/pictures/{key}.jpg", response_class=Response)
def picture(
    key: str,
    dashboard: TheDashboard,
    side: Annotated[int, Query(ge=16, le=2048)] = 640,
    box: Annotated[str | None, Query(pattern=r"^([0-9]{1,5}(\.[0-9]{1,20})?,){3}[0-9]{1,5}(\.[0-9]{1,20})?$")] = None,
    bird: bool = False,
) -> Response:
    """Upright and at most `side` pixels long.

    It is cut to the surroundings of a `box` (left, top, right and bottom) or, with `bird`, of the one bird in it.
    """
    file = _file(dashboard, schema.pictures, key)
    shown = open_picture(file) if box or bird else open_picture(file, side // 2)
    if box:
        shown = _cut(shown, [float(edge) for edge in box.split(",")])
    elif bird and (found := box_of_bird(dashboard.study, key, shown)):
        shown = _cut(shown, found)
    shown.thumbnail((side, side))
    return Response(to_jpeg(shown, 85), media_type="image/jpeg", headers=_KEEP_BRIEFLY if bird else _KEEP)


@router.get("/api/pictures/{key}/size")
def size(key: str, dashboard: TheDashboard) -> tuple[int, int]:
    """The upright picture's width and height, in the pixels that boxes are given in."""
    return picture_size(_file(dashboard, schema.pictures, key))


def _clip(dashboard: Dashboard, key: str) -> Clip:
    return next(stretches(_file(dashboard, schema.sounds, key), _LONGEST_SECONDS))[1]


@router.get("/api/sounds/{key}.mp3", response_class=Response)
def sound(key: str, dashboard: TheDashboard) -> Response:
    """Its first two minutes, at full volume."""
    return Response(_clip(dashboard, key).to_hear(), media_type="audio/mpeg", headers=_KEEP)


@router.get("/api/sounds/{key}.jpg", response_class=Response)
def spectrogram(key: str, dashboard: TheDashboard) -> Response:
    """From 0 Hz to half its rate or 12 kHz, darker where it stands further above the noise."""
    clip = _clip(dashboard, key)
    samples = clip.at(min(clip.rate, 24_000))
    power = full_power(samples, 512, int(np.clip(len(samples) // (2 * _SPECTROGRAM[0]), 16, 512)))
    levels = np.log(above_noise(power.T[::-1]) + 3)
    dark = ((levels - np.log(3)) / max(np.quantile(levels, 0.999) - np.log(3), 2)).clip(0, 1)
    shown = Image.fromarray((255 * (1 - dark)).astype(np.uint8)).resize(_SPECTROGRAM, Image.Resampling.BILINEAR)
    return Response(to_jpeg(shown, 80), media_type="image/jpeg", headers=_KEEP)
