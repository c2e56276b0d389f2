"""`ringless import effort`: when loggers, cameras and recorders that report nothing themselves were working."""

from collections import defaultdict
from pathlib import Path

from sqlalchemy import select

from ringless_server.curation.stations import add_effort, remove_effort
from ringless_server.db import schema
from ringless_server.evidence.dates import DAY_SECONDS
from ringless_server.evidence.effort import Sensor
from ringless_server.imports.account import Account
from ringless_server.imports.known_names import station_named, station_spellings
from ringless_server.imports.run import DEFAULTS, ImportOptions, ImportRun, importing
from ringless_server.imports.user_tables import END, START, STATION, periods_in, read_user_table
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

_COLUMNS = {"station": STATION, "start": START, "end": END, "sensor": ()}
_SENSORS: dict[str, Sensor] = {
    **dict.fromkeys(("", "reader", "logger", "rfid", "antenna"), "reader"),
    "camera": "camera",
    **dict.fromkeys(("microphone", "recorder"), "microphone"),
}


def _read_effort(run: ImportRun, path: Path) -> dict[tuple[str, Sensor], dict[float, float]]:
    """For each station and sensor, the ends by their starts."""
    rows = read_user_table(run, path, _COLUMNS, {"station", "start", "end"}.issubset, "station, start and end").rows
    periods, spellings = periods_in(run, path, rows), station_spellings(run.connection)
    effort = defaultdict[tuple[str, Sensor], dict[float, float]](dict)
    for line, row in rows:
        start, end = periods[line]
        if (sensor := _SENSORS.get(row["sensor"].lower())) is None:
            raise RinglessError(f"{path}, line {line}: a sensor is reader, camera or microphone, not {row['sensor']!r}")
        if not row["station"] or start is None or end is None:
            run.account.rows_left_out.append(f"{path}, line {line}: it lacks a station, a start or an end")
            continue
        ends = effort[station_named(row["station"], spellings), sensor]
        ends[start] = max(end, ends.get(start, end))
    return effort


def import_effort(study: Study, path: Path, options: ImportOptions = DEFAULTS) -> Account:
    """For each station and sensor, the table replaces what people have stated from its first start to its last end."""
    with importing(study, "periods of effort", [path], options) as run:
        account, table, replaced = run.account, schema.effort.c, 0
        if not (effort := _read_effort(run, path)):
            raise RinglessError(f"{path} gives no period with a station, a start and an end")
        with run.step() as change:
            for (station, sensor), ends in effort.items():
                first, last = min(ends), max(ends.values())
                stated = select(table.start, table.end).filter_by(station=station, sensor=sensor, source="person")
                held = dict(change.connection.execute(stated.where(table.start < last, table.end > first)).all())
                for start, end in held.items():
                    # One that only shares a day with the table, as on a day of servicing, is another period.
                    if start not in ends and min(end, last) - max(start, first) > min(
                        DAY_SECONDS + 3600, (end - start) / 2
                    ):
                        remove_effort(change, station, sensor, start)
                        replaced += 1
                for start, end in ends.items():
                    add_effort(change, station, sensor, start, end)
                    account.count(held.get(start) != end)
        if replaced:
            account.notes.append(f"They replace {replaced} periods that the study had for the same time.")
        return account
