"""`ringless import nests`: who lives at which recorder, and when."""

from collections import Counter
from datetime import date
from itertools import pairwise
from pathlib import Path

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.imports.listing import spellings
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order, read_dates
from ringless_shared.io.media_lists import individual_name, is_blank, kind_name
from ringless_shared.io.tables import read_table

_DATE_COLUMNS = (("start", "end"), ("from", "to"), ("first", "last"), ("start_date", "end_date"), ("from", "until"))


def import_nests(study: Study, path: Path, order: Order | None = None) -> tuple[int, list[str]]:
    """The table replaces what was known of its stations. Returns its rows' number, and the stations with no calls."""
    rows = [(f"{path}, line {line}", row) for line, row in read_table(path, ["station", "sex", "individual"])]
    columns = next((pair for pair in _DATE_COLUMNS if rows and set(pair) <= set(rows[0][1])), None)
    if columns is None:
        raise RinglessError(f"{path} needs rows with the columns station, sex, start, end and individual")
    dates = read_dates(
        {row[one]: place for place, row in rows[::-1] for one in columns if not is_blank(row[one])}, order
    )
    with study.store.begin() as connection:
        known = connection.scalars(select(schema.call_labels.c.individual).union(select(schema.nests.c.individual)))
        names = [individual_name(row["individual"], place) for place, row in rows]
        nests, spelling = [], spellings(Counter(names), known)
        for (place, row), individual in zip(rows, map(spelling.get, names), strict=True):
            first, last = (dates[row[one]].date() if row[one] in dates else None for one in columns)
            station, sex = row["station"].casefold(), kind_name(row["sex"], place)
            if not (station and sex and individual and first):
                raise RinglessError(f"{place}: a nest needs a station, a sex, an individual and a start")
            if last and last < first:
                raise RinglessError(f"{place}: it ends before it starts")
            nests.append((station, sex, first, last or date.max, individual))
        nests = sorted(set(nests))
        for one, other in pairwise(nests):
            if one[:2] == other[:2] and other[2] <= one[3]:
                raise RinglessError(f"{path}: {one[4]} and {other[4]} are both the {one[1]} at {one[0]} on {other[2]}")
        stations = {nest[0] for nest in nests}
        connection.execute(schema.nests.delete().where(schema.nests.c.station.in_(stations)))
        add_new(connection, schema.nests, [dict(zip(schema.nests.c.keys(), nest, strict=True)) for nest in nests])
        heard = connection.scalars(select(schema.sounds.c.station).union(select(schema.stations.c.name)))
        return len(nests), sorted(stations - {name.casefold() for name in heard if name})
