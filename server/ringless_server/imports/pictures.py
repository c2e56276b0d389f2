"""`ringless import pictures`."""

from collections.abc import Sequence
from copy import replace
from itertools import batched
from pathlib import Path

from ringless_server.db import schema
from ringless_server.imports.account import Account
from ringless_server.imports.joining import join_by_time
from ringless_server.imports.labelling import Labelling
from ringless_server.imports.listing import Listing
from ringless_server.imports.media import day_and_time
from ringless_server.imports.picture_files import AT_ONCE, copy_pictures, store_picture
from ringless_server.imports.picture_times import RepeatedHour
from ringless_server.imports.run import DEFAULTS, ImportOptions, importing
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import PICTURES
from ringless_shared.records import NOT_OURS


def import_pictures(
    study: Study,
    paths: list[Path],
    cropped: bool = False,
    individual: str | None = None,
    *,
    relabel: bool = False,
    station: str | None = None,
    join: float | None = None,
    levels: Sequence[str] = (),
    options: ImportOptions = DEFAULTS,
) -> Account:
    """`individual` and `station` hold for every picture, whatever its list or folder says.

    With `join`, the labels come from that station's reads instead, and the camera's clock is moved by so many seconds.
    `levels` says what each level of folders is.
    """
    with importing(study, "pictures", paths, options) as run:
        account, joining = run.account, join is not None
        listing = Listing(
            run,
            paths,
            PICTURES,
            individual=individual,
            station=station,
            labelled=not joining,
            levels=levels,
            station_folders=True,
        )
        if not listing.count:
            raise account.nothing_in(paths, "pictures")
        birds, unlabelled, undated, untimed, times = set(), 0, 0, 0, dict[str, float]()
        labelling, repeated_hour = Labelling(run.connection, schema.labels, relabel), RepeatedHour(study.zone)
        for items in batched(listing.items("Importing pictures"), AT_ONCE, strict=False):
            files = copy_pictures(run, items, with_times=joining)
            files = [replace(file, time=repeated_hour.placed(file.item.path, file.time)) for file in files]
            with run.step() as change:
                for file in files:
                    day = store_picture(run, change, file, cropped)
                    try:
                        unlabelled += not labelling.label(change, file.key, file.item)
                    except RinglessError as error:
                        account.skipped.append(str(error))
                        continue
                    account.count_file(file.new)
                    birds.add(file.item.individual)
                    undated += bool(file.item.individual and day is None)
                    if joining and file.time and (utc := day_and_time(study.zone, *file.time[:2])["utc"]):
                        times[file.key] = utc
                    else:
                        untimed += 1
        if join is not None:
            try:
                join_by_time(run, times, str(listing.station), join, relabel)
            except RinglessError as error:
                account.failure = str(error)
            if untimed:
                account.notes.append(f"{untimed} have no time of day, so they cannot be joined.")
            return account
        account.notes.append(f"They show {len(birds - {None, NOT_OURS})} named individuals.")
        if unlabelled:
            account.notes.append(
                f"{unlabelled} have no label and will teach only the finder. To label them, give the folder that holds "
                "one folder per bird, or --individual NAME, or say what the folders are: --folders station/individual."
            )
        if undated:
            account.notes.append(f"{undated} have no date, so they cannot be tested on other days than they train on.")
        return account
