"""`ringless import stations`: where stations and loggers stand, and when."""

from collections import defaultdict
from itertools import pairwise
from math import inf
from pathlib import Path

from ringless_server.curation.changes import Change
from ringless_server.curation.stations import place_station, remove_site
from ringless_server.evidence.dates import DAY_SECONDS
from ringless_server.evidence.names import folded
from ringless_server.evidence.sites import Site, Sites
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.known_names import station_named, station_spellings
from ringless_server.imports.run import DEFAULTS, ImportOptions, ImportRun, importing
from ringless_server.imports.user_tables import END, START, STATION, periods_in, read_user_table
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import read_number

_COLUMNS = {
    "station": STATION,
    "latitude": ("lat", "decimal_latitude"),
    "longitude": ("lon", "long", "lng", "decimal_longitude"),
    "site": ("site_name", "site_id", "location", "location_name"),
    "start": START,
    "end": END,
}
_NEEDED = ("station", "latitude", "longitude")


def _read_sites(run: ImportRun, path: Path) -> dict[str, list[Site]]:
    """By station, in the order of their starts. A row with no position takes that of another row with its site."""
    rows = read_user_table(run, path, _COLUMNS, set(_NEEDED).issubset, "station, latitude and longitude").rows
    periods, spellings = periods_in(run, path, rows), station_spellings(run.connection)
    placed = {folded(row["site"]): row for _, row in rows if row["site"] and row["latitude"] and row["longitude"]}
    sites = defaultdict[str, dict[float | None, Site]](dict)
    for line, row in rows:
        where, position = f"{path}, line {line}", row if row["latitude"] else placed.get(folded(row["site"]), row)
        if not (row["station"] and position["latitude"] and position["longitude"]):
            run.account.rows_left_out.append(f"{where}: it lacks a name or a position")
            continue
        latitude, longitude = (read_number(position[name], where) for name in ("latitude", "longitude"))
        if abs(latitude) > 90 or abs(longitude) > 180:
            raise RinglessError(f"{where}: {latitude}, {longitude} is no latitude and longitude in degrees")
        station = station_named(row["station"], spellings)
        site = Site(station, station_named(row["site"], {}) or station, latitude, longitude, *periods[line])
        if sites[station].setdefault(site.start, site) != site:
            raise RinglessError(f"{where}: {station} has two positions. The column start says from when each holds.")
    ordered = {station: sorted(own.values(), key=lambda site: site.start or 0) for station, own in sites.items()}
    for earlier, later in (pair for own in ordered.values() for pair in pairwise(own)):
        # A station is often moved on the last day at its old site.
        if earlier.end and later.start and earlier.end > later.start + DAY_SECONDS + 3600:
            raise RinglessError(f"{path}: {later.station} is at {earlier.name} and at {later.name} at the same time")
    return ordered


def _remove_misdated(change: Change, held: list[Site], given: list[Site]) -> None:
    """A site that the table gives again with another start is corrected. The station's other sites stay."""
    starts = {site.start for site in given}
    for site, following in zip(held, [*held[1:], None], strict=False):
        end = min(site.end or inf, (following and following.start) or inf)
        if site.start not in starts and any(
            (new.latitude, new.longitude) == (site.latitude, site.longitude)
            and (new.start or -inf) < end
            and (site.start or -inf) < (new.end or inf)
            and not any((site.start or -inf) < (other or -inf) < (new.start or -inf) for other in starts)
            for new in given
        ):
            remove_site(change, site.station, site.start)


def import_places(study: Study, path: Path, options: ImportOptions = DEFAULTS) -> Account:
    with importing(study, "positions", [path], options) as run:
        account, held, rewritten = run.account, Sites(study), set()
        if not (sites := _read_sites(run, path)):
            raise RinglessError(f"{path} gives no station's position")
        with run.step() as change:
            for station, given in sites.items():
                _remove_misdated(change, held.stated(station), given)
                earlier = {site.start: site for site in held.stated(station)}
                for site in given:
                    name = None if site.name == station else site.name
                    place_station(change, station, site.latitude, site.longitude, name, site.start, site.end)
                    account.count(earlier.get(site.start) != site)
                    old = earlier.get(site.start, site)
                    if site.start is None and (old.latitude, old.longitude) != (site.latitude, site.longitude):
                        rewritten.add(station)
        if rewritten:
            account.notes.append(
                f"The position of {some_of(rewritten)} is corrected for its past visits too. "
                "If it was moved, undo this and give the day of the move in a column start."
            )
        return account
