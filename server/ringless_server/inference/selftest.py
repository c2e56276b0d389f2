"""Composing a bundle's self-test from the study's own pictures and calls.

The samples reach every station, so they are cut close to the bird or the call, and carry no name, time or place.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from PIL import Image
from sqlalchemy import func, select

from ringless_models import selftest
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener
from ringless_models.vision.pictures import open_picture, to_jpeg
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_server.db import schema
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import Preprocessing
from ringless_shared.protocol.orders import Samples, SelfTest
from ringless_shared.records import ANY_CALL, NOT_OURS

_SAMPLES = 5
_FILES_TRIED = 40
_MOST_KINDS = 4
_CROP = Preprocessing(width=160, height=160)
_MOST_SECONDS = 3
_MARGIN_SECONDS = 0.25


def _crops(study: Study, recogniser: Recogniser) -> Iterator[bytes]:
    """The birds take turns, and labelled pictures come first."""
    pictures = schema.pictures.c
    bird = func.coalesce(schema.labels.c.individual, pictures.tag, "")
    query = (
        select(pictures.path, pictures.cropped)
        .outerjoin(schema.labels)
        .where(pictures.arrived.is_not(None), pictures.trigger != "empty", bird != NOT_OURS)
        .where(pictures.cropped | (recogniser.finder is not None))
        .order_by(bird == "", func.row_number().over(partition_by=bird, order_by=pictures.sha256), pictures.sha256)
    )
    with study.store.connect() as connection:
        rows = connection.execute(query.limit(_FILES_TRIED)).all()
    masked = recogniser.sight is None or recogniser.sight.spec.masked
    for path, cropped in rows:
        with suppress(RinglessError):
            picture = open_picture(study.media / path)
            for found in [None] if cropped else recogniser.find(picture)[:1]:
                yield to_jpeg(Image.fromarray(cut_out(picture, found, _CROP, masked)), 80)


def _calls(study: Study, kind: str, rate: int) -> Iterator[bytes]:
    sounds = schema.sounds.c
    bird = func.coalesce(schema.call_labels.c.individual, "")
    query = (
        select(sounds.path, sounds.start, sounds.end)
        .outerjoin(schema.call_labels)
        .where(schema.standing_call, sounds.arrived.is_not(None), bird != NOT_OURS)
        .order_by(bird == "", func.row_number().over(partition_by=bird, order_by=sounds.sha256), sounds.sha256)
    )
    if kind != ANY_CALL:
        query = query.where(sounds.kind == kind)
    with study.store.connect() as connection:
        rows = connection.execute(query.limit(_FILES_TRIED)).all()
    for path, start, end in rows:
        with suppress(RinglessError):
            clip = read_clip(study.media / path, start or 0, end)
            last = clip.end or clip.seconds
            middle, half = (clip.start + last) / 2, min((last - clip.start) / 2 + _MARGIN_SECONDS, _MOST_SECONDS / 2)
            yield Clip(clip.cut(middle - half, middle + half).at(rate), rate).encoded("OGG")


def compose_self_test(study: Study, folder: Path) -> SelfTest:
    recogniser, listener = Recogniser(folder), Listener(folder)
    rates = {kind: voice.spec.input.rate for kind, voice in islice(listener.voices.items(), _MOST_KINDS)}
    if listener.detector and not rates:
        rates = {ANY_CALL: listener.detector.spec.input.rate}
    calls = _SAMPLES if len(rates) == 1 else selftest.LEAST_SAMPLES  # The order crosses a slow link in one message.
    samples = Samples(
        crops=list(islice(_crops(study, recogniser), _SAMPLES)) if recogniser.finder or recogniser.sight else [],
        calls={kind: list(islice(_calls(study, kind, rate), calls)) for kind, rate in rates.items()},
    )
    probe = secrets.token_hex(len(selftest.USUAL_PROBE) // 2)
    return SelfTest(
        format=2,
        probe=probe,
        outputs=selftest.answers(recogniser, listener, probe),
        samples=samples.model_copy(update={"outputs": selftest.sample_outputs(recogniser, listener, samples)}),
    )
