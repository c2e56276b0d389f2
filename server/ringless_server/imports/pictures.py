"""`ringless import pictures`."""

from dataclasses import replace
from pathlib import Path

from sqlalchemy import select

from ringless_server import schema
from ringless_server.imports.joining import join_by_time
from ringless_server.imports.labelling import Labelling, one_spelling
from ringless_server.imports.media import Summary, camera_utc, take_picture
from ringless_server.imports.places import station_spellings
from ringless_server.progress import progress
from ringless_server.study import Study
from ringless_shared.dates import Order
from ringless_shared.errors import RinglessError
from ringless_shared.media_lists import list_media
from ringless_shared.records import NOT_OURS

_COMMIT_EVERY = 50
"""Short transactions leave the store free for what stations send meanwhile."""


def import_pictures(
    study: Study,
    paths: list[Path],
    cropped: bool = False,
    individual: str | None = None,
    order: Order | None = None,
    relabel: bool = False,
    station: str | None = None,
    join: float | None = None,
) -> Summary:
    """`individual` and `station` hold for every picture, whatever its list or folder says.

    With `join`, the labels come from that station's reads instead, and the camera's clock is moved by so many seconds.
    """
    if station:
        with study.store.connect() as connection:
            station = station_spellings(connection).get(station.casefold(), station)
    listed = [
        replace(
            item,
            individual=None if join is not None else individual or item.individual,
            station=station or item.station,
        )
        for item in list_media(paths, order)
    ]
    if not listed:
        raise RinglessError(f"there are no pictures in {', '.join(map(str, paths))}")
    summary, labels = Summary(), schema.labels
    birds, unlabelled, undated, taken = set(), 0, 0, {}
    with study.store.connect() as connection:
        listed = one_spelling(listed, list(connection.scalars(select(labels.c.individual).distinct())))
        labelling = Labelling(connection, labels.c.picture, relabel)
        for count, item in enumerate(progress(listed, "Importing pictures", len(listed))):
            if count % _COMMIT_EVERY == 0:
                connection.commit()
            try:
                row, new = take_picture(study, connection, item, cropped)
                label = labelling.label(row["id"], item)
                if join is not None and (utc := camera_utc(study.zone, item)) is not None:
                    taken[row["id"]] = utc
            except RinglessError as error:
                summary.skipped.append(str(error))
                continue
            if cropped and not row["cropped"] and row["trigger"] == "import":
                connection.execute(
                    schema.pictures.update().where(schema.pictures.c.id == row["id"]).values(cropped=True)
                )
            summary.count(new)
            birds.add(item.individual)
            unlabelled += not label
            undated += bool(item.individual and row["day"] is None)
        connection.commit()
        if join is not None:
            summary.notes += join_by_time(study, connection, taken, str(station), join)
            summary.notes += [f"{summary.added + summary.already - len(taken)} have no time."] * (
                summary.added + summary.already > len(taken)
            )
            connection.commit()
            return summary
    summary.notes.append(f"They show {len(birds - {None, NOT_OURS})} named individuals.")
    if unlabelled:
        summary.notes.append(
            f"{unlabelled} have no label and will teach only the finder. "
            "To label them, give the folder that holds one folder per bird, or --individual NAME."
        )
    if undated:
        summary.notes.append(f"{undated} have no date, so they cannot be tested on other days than they train on.")
    return summary
