"""`ringless import pictures`."""

import gc
from pathlib import Path

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.imports.joining import join_by_time
from ringless_server.imports.labelling import Labelling
from ringless_server.imports.listing import Listing
from ringless_server.imports.media import AT_ONCE, Summary, camera_utc, take_pictures
from ringless_server.imports.places import station_spellings
from ringless_server.parallel import batched, successes
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import PICTURES
from ringless_shared.records import NOT_OURS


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
    summary, labels = Summary(), schema.labels
    fixed: dict[str, str | None] = {"individual": individual} if individual else {}
    with study.store.connect() as connection:
        known = connection.scalars(select(labels.c.individual).distinct()).all()
        if station:
            station = fixed["station"] = station_spellings(connection).get(station.casefold(), station)
    listing = Listing(study, paths, order, PICTURES, known, fixed if join is None else fixed | {"individual": None})
    if not listing.count:
        raise RinglessError(f"there are no pictures in {', '.join(map(str, paths))}")
    birds, unlabelled, undated, times = set(), 0, 0, dict[str, float]()
    labelling = Labelling(labels.c.picture, relabel)
    for items in batched(listing.items("Importing pictures"), AT_ONCE):
        taken = take_pictures(study, items, cropped, summary.skipped)
        with study.store.begin() as connection, labelling.of(connection, [one.row["id"] for one in taken]):
            for item, row, new in taken:
                try:
                    unlabelled += not labelling.label(row["id"], item)
                except RinglessError as error:
                    summary.skipped.append(str(error))
                    continue
                summary.count(new)
                birds.add(item.individual)
                undated += bool(item.individual and row["day"] is None)
        # The connections' caches, and garbage that the command seldom looks for, would grow with the import.
        study.store.dispose()
        gc.collect(0)
        if join is not None:
            timed = successes(lambda one: camera_utc(study.zone, one.item), taken, summary.skipped)
            times |= {one.row["id"]: utc for one, utc in timed if utc is not None}
    if join is not None:
        with study.store.begin() as connection:
            summary.notes += join_by_time(study, connection, times, str(station), join)
        if untimed := summary.added + summary.already - len(times):
            summary.notes.append(f"{untimed} have no time.")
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
