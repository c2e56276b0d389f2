"""The examples that the detector learns from."""

from pathlib import Path

import numpy as np
from sqlalchemy import select

from ringless_models.splits import spread
from ringless_models.training.detector.examples import Example
from ringless_server.db import schema
from ringless_server.db.schema import NOISE
from ringless_server.fleet.roster import belongs, places_of
from ringless_server.study.folder import Study
from ringless_shared.records import ANY_CALL

_MOST_CALLS_AS_EXAMPLES = 400


def examples_for(study: Study, as_of: float, group: str) -> list[Example]:
    """Imported calls stand in where there are no examples of calls, and imported background is noise.

    What stations send counts only once a person has said what it is, or the detector would learn its own mistakes.
    """
    sounds = schema.sounds
    query = select(sounds).where(sounds.c.imported, sounds.c.arrived <= as_of, sounds.c.start.is_(None))
    with study.store.connect() as connection:
        rows = connection.execute(query.order_by(sounds.c.utc.nulls_first(), sounds.c.path)).all()
        heard = select(sounds.c.path, schema.sound_kinds.c.kind).join(
            schema.sound_kinds, schema.sound_kinds.c.sound == sounds.c.id
        )
        reviewed = connection.execute(
            heard.where(sounds.c.arrived <= as_of).order_by(sounds.c.utc, sounds.c.path)
        ).all()
    noise = [row for row in rows if row.purpose == "background" or (row.purpose == "example" and row.kind == NOISE)]
    calls = [row for row in rows if row.purpose == "example" and row.kind != NOISE]
    if not calls:
        places = places_of(study, group)
        rows = [row for row in rows if belongs(places, row.station, row.site)]
        calls = [row for row in rows if row.purpose == "call" and row.kind]
        calls = calls or [row for row in rows if row.purpose == "call"]
        calls = [
            calls[index]
            for index in spread(np.array([str(Path(row.path).parent) for row in calls]), _MOST_CALLS_AS_EXAMPLES)
        ]
    return (
        [Example(study.media / row.path) for row in noise]
        + [
            Example(study.media / row.path, None, tuple(map(tuple, row.selections)))
            if row.selections
            else Example(study.media / row.path, row.kind or ANY_CALL)
            for row in calls
        ]
        + [Example(study.media / path, None if kind == NOISE else kind) for path, kind in reviewed]
    )
