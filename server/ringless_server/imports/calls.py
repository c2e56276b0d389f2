"""`ringless import calls` and `ringless import background`."""

from collections import Counter
from datetime import tzinfo
from pathlib import Path
from typing import Any

from sqlalchemy import select

from ringless_models.sound.origin import origin_of
from ringless_server.db import schema
from ringless_server.imports.labelling import Labelling
from ringless_server.imports.listing import Listing
from ringless_server.imports.media import Summary, day_and_time
from ringless_server.imports.sound_files import Measured, amend, measure, take_sound
from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import SOUNDS, walk
from ringless_shared.io.media_lists import Listed, is_blank, kind_name


def call_facts(zone: tzinfo, item: Listed) -> dict[str, Any]:
    """What a list says of a call, and where it is silent, what the file says."""
    given = {name: text for name, text in item.columns.items() if not is_blank(text)}
    origin, moment, timed = origin_of(item.path), item.moment, item.timed
    listed = {"recorded_at", "day", "date"} & set(given)
    if origin.moment and (not listed or (not timed and moment and moment.date() == origin.moment.date())):
        moment, timed = origin.moment, True
    site = given.get("site", "").casefold() or None
    return day_and_time(zone, moment, timed) | {
        "station": given.get("recorder") or given.get("station") or origin.recorder,
        "site": site,
        "kind": kind_name(given.get("kind") or given.get("sex", ""), str(item.path)),
        # Songs may be numbered afresh for each bird or site.
        "song": f"{site or ''}/{given['song'].casefold()}" if "song" in given else None,
    }


def import_calls(
    study: Study,
    paths: list[Path],
    individual: str | None = None,
    kind: str | None = None,
    order: Order | None = None,
    relabel: bool = False,
) -> Summary:
    """`individual` and `kind` hold for every call, whatever its list or folder says."""
    with study.store.connect() as connection:
        named = select(schema.call_labels.c.individual).union(select(schema.nests.c.individual))
        known = connection.scalars(named).all()
    listing = Listing(study, paths, order, SOUNDS, known, {"individual": individual} if individual else {})
    if not listing.count:
        raise RinglessError(f"there is no sound in {', '.join(map(str, paths))}")
    summary, birds, unlabelled = Summary(), set(), 0
    labelling = Labelling(schema.call_labels.c.call, relabel)

    def read(item: Listed) -> tuple[dict[str, Any], Measured]:
        return call_facts(study.zone, item) | ({"kind": kind} if kind else {}), measure(study, "call", item.path)

    with study.store.connect() as connection:
        for item, (facts, sound) in successes(read, listing.items("Importing calls"), summary.skipped):
            try:
                row, new = take_sound(study, connection, sound, item.individual or "unlabelled", **facts)
                if facts["kind"] and row["kind"] not in (None, facts["kind"]) and not relabel:
                    raise RinglessError(f"{item.path} is already {row['kind']}; --relabel makes it {facts['kind']}")
                # A list corrects what an earlier import took from the file, and a bare file only fills gaps.
                given = {name: value for name, value in facts.items() if value}
                amend(
                    connection,
                    row,
                    {name: given[name] for name in given if item.columns or name == "kind" or not row[name]},
                )
                with labelling.of(connection, [row["id"]]):
                    unlabelled += not labelling.label(row["id"], item)
            except RinglessError as error:
                summary.skipped.append(str(error))
                continue
            finally:
                connection.commit()
            summary.count(new)
            birds.add(item.individual)
    summary.notes.append(f"They are of {len(birds - {None})} named individuals.")
    if unlabelled:
        summary.notes.append(
            f"{unlabelled} have no label. Give the folder that holds one folder per bird, or --individual NAME, "
            "or import a table of nests."
        )
    return summary


def import_background(study: Study, folders: list[Path]) -> Summary:
    """A file's site is the folder under the one given or, if there is none, the folder that it is in."""
    files = [(file, root) for root in folders for file in walk([root], SOUNDS)]
    if not files:
        raise RinglessError(f"there is no sound in {', '.join(map(str, folders))}")
    summary, sites = Summary(), Counter[str]()
    with study.store.connect() as connection:
        given = progress(files, "Importing background", len(files))
        for (file, root), sound in successes(lambda one: measure(study, "background", one[0]), given, summary.skipped):
            site = (*file.relative_to(root).parts[:-1], file.resolve().parent.name)[0].casefold()
            summary.count(take_sound(study, connection, sound, site, site=site)[1])
            sites[site] += 1
    summary.notes.append(f"They are from {len(sites)} sites.")
    return summary
