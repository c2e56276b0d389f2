"""Raven's selection tables."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from ringless_models.sound.files import pieces
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.day import Day
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.folders import FileNames, require_empty
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.io.tables import as_cell


def _selections(day: Day) -> Iterator[dict[str, object]]:
    """Raven opens the calls' files end to end, as one sound."""
    begins, number = 0.0, 0
    for call in (call for call in day.calls if call.arrived):
        path, start, end = (day.study.media / call.path).resolve(), call.start or 0, call.end or call.seconds
        if (who := day.caller(call)) and path.exists():
            yield {
                "Selection": (number := number + 1),
                "View": "Spectrogram 1",
                "Channel": 1,
                "Begin Time (s)": begins + start,
                "End Time (s)": begins + end,
                "Low Freq (Hz)": 0,
                "High Freq (Hz)": next(pieces(path)).rate / 2,
                "Begin Path": str(path),
                "File Offset (s)": start,
                "Kind": call.kind,
                "Individual": who.bird,
                "Source": who.source,
                "Bundle": call.bundle,
                "Score": call.score,
                "Recorded At": call.utc and day.study.local(call.utc + start).isoformat(timespec="milliseconds"),
            }
            begins += call.seconds


def export_raven(wanted: ExportFilter, folder: Path) -> str:
    """A table for each station's day."""
    count, files = 0, FileNames()
    require_empty(folder)
    for day in wanted.days():
        if rows := list(_selections(day)):
            text = io.StringIO()
            csv.writer(text, delimiter="\t").writerows([rows[0], *(map(as_cell, row.values()) for row in rows)])
            name = f"{files[day.station or 'imported']}_{'undated' if day.day == UNDATED else day.day}.selections.txt"
            results.write(folder / name, text.getvalue().encode())
            count += len(rows)
    if not count:
        raise RinglessError("there are no calls in the days and by the sources that were chosen")
    return f"Wrote {count} selections to {folder}"
