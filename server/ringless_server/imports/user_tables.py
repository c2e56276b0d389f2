"""A user's table of birds, stations, effort or nests, as CSV or a workbook."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, time
from pathlib import Path

from ringless_server.evidence.dates import midnight
from ringless_server.imports.run import ImportRun
from ringless_server.imports.workbooks import table_text
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import read_dates
from ringless_shared.io.media_lists import is_blank
from ringless_shared.io.tables import AliasedTable, Aliases, Rows, read_aliased

STATION = ("station_id", "station_name", "logger_id", "feeder_id", "feeder", "logger", "recorder", "name")
START = ("from", "first", "start_date", "start_time", "date_from", "deployment_start", "setup_date", "deployed")
END = ("to", "last", "until", "end_date", "end_time", "date_to", "deployment_end", "retrieval_date", "retrieved")
_TOTAL = re.compile(r"(?i)(grand )?totals?:?")
_NO_END = re.compile(r"(9999-12-31|31[./]12[./]9999|12/31/9999)([ T].*)?")
"""As databases write it."""


def read_user_table(
    run: ImportRun, path: Path, columns: Aliases, enough: Callable[[set[str]], bool], needed: str
) -> AliasedTable:
    """Cells such as NA are made empty. The file, its other sheets and its unused columns go into the account."""
    text, other_sheets = table_text(path, run.options.encoding)
    table = read_aliased(path, text, columns, enough, needed, run.options)
    for _, row in table.rows:
        row.update({name: "" for name, cell in row.items() if is_blank(cell) or _NO_END.fullmatch(cell)})
    if table.rows and any(map(_TOTAL.fullmatch, table.rows[-1][1].values())):
        run.account.rows_left_out.append(f"{path}, line {table.rows.pop()[0]}: it is a row of totals")
    run.account.files_used += 1
    run.account.unused_columns.update(table.unused)
    run.account.rows_left_out += [f"{path}: the sheet {name}, since only the first is read" for name in other_sheets]
    return table


def dates_in(run: ImportRun, path: Path, rows: Rows, columns: Sequence[str]) -> dict[str, datetime]:
    """By their text. A table's dates share one order of day and month."""
    places = {row[name]: f"{path}, line {line}" for line, row in reversed(rows) for name in columns if row[name]}
    return read_dates(dict(reversed(places.items())), run.options.order)


def periods_in(run: ImportRun, path: Path, rows: Rows) -> dict[int, tuple[float | None, float | None]]:
    """By line, the columns `start` and `end` in UTC seconds. An end that has no time of day includes its whole day."""
    dates, zone = dates_in(run, path, rows, ("start", "end")), run.study.zone

    def seconds(text: str, days_later: int) -> float | None:
        if not text:
            return None
        moment = dates[text]
        source = "the table, with its own zone" if moment.tzinfo else f"the table, taken as {zone}"
        run.account.time_sources[source] += 1
        if moment.tzinfo is None and moment.time() == time() and ":" not in text:
            return midnight(zone, moment.date(), days_later)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()

    periods = {line: (seconds(row["start"], 0), seconds(row["end"], 1)) for line, row in rows}
    for line, (start, end) in periods.items():
        if start and end and end <= start:
            raise RinglessError(f"{path}, line {line}: it ends before it starts")
    return periods
