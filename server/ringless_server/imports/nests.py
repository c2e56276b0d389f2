"""`ringless import nests`: who lives at which recorder, and when."""

from collections import Counter
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.names import folded
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.known_names import bird_names, bird_spellings, station_spellings
from ringless_server.imports.run import DEFAULTS, ImportOptions, ImportRun, importing
from ringless_server.imports.user_tables import END, START, dates_in, read_user_table
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import individual_name, kind_name

_COLUMNS = {"station": ("recorder",), "sex": (), "start": START, "end": END, "individual": ()}


class Nest(NamedTuple):
    station: str
    sex: str
    first: date
    last: date
    individual: str


def _read_nests(run: ImportRun, path: Path) -> list[Nest]:
    rows = read_user_table(run, path, _COLUMNS, set(_COLUMNS).issubset, "station, sex, start, end and individual").rows
    dates = dates_in(run, path, rows, ("start", "end"))
    names = [individual_name(row["individual"], f"{path}, line {line}") for line, row in rows]
    nests, spelling = set(), bird_spellings(Counter(names), bird_names(run.connection))
    for (line, row), individual in zip(rows, map(spelling.get, names), strict=True):
        place = f"{path}, line {line}"
        first, last = (dates[row[name]].date() if row[name] else None for name in ("start", "end"))
        station, sex = row["station"].casefold(), kind_name(row["sex"], place)
        if not (station and sex and individual and first):
            raise RinglessError(f"{place}: a nest needs a station, a sex, an individual and a start")
        if last and last < first:
            raise RinglessError(f"{place}: it ends before it starts")
        nests.add(Nest(station, sex, first, last or date.max, individual))
    if not nests:
        raise RinglessError(f"{path} lists no nest")
    for earlier, later in pairwise(sorted(nests)):
        if (earlier.station, earlier.sex) == (later.station, later.sex) and later.first <= earlier.last:
            raise RinglessError(
                f"{path}: {earlier.individual} and {later.individual} are both the {later.sex} at {later.station} "
                f"on {later.first}"
            )
    return sorted(nests)


def import_nests(study: Study, path: Path, options: ImportOptions = DEFAULTS) -> Account:
    """The table replaces what was known of its stations."""
    with importing(study, "birds' periods at their nests", [path], options) as run:
        nests, table, account = _read_nests(run, path), schema.nests, run.account
        stations = {nest.station for nest in nests}
        with run.step() as change:
            held = {Nest(*row) for row in change.connection.execute(select(table).where(table.c.station.in_(stations)))}
            for nest in (replaced := sorted(held - set(nests))):
                change.set(table, {"station": nest.station, "sex": nest.sex, "first": nest.first}, None)
            for nest in nests:
                change.set(table, {"station": nest.station, "sex": nest.sex, "first": nest.first}, nest._asdict())
                account.count(nest not in held)
        if replaced:
            account.notes.append(f"They replace {len(replaced)} that the study had for these stations.")
        known = station_spellings(run.connection)
        if unheard := [station for station in stations if folded(station) not in known]:
            account.notes.append(f"The study has no station or recorder called {some_of(unheard)} yet.")
        return account
