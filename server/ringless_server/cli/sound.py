"""Commands that have only to do with sound."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from ringless_server.cli import panels
from ringless_server.cli.imports import DateOrder
from ringless_server.cli.options import (
    BundleName,
    Cropped,
    CsvFile,
    Day,
    StudyFolder,
    bundle_folder,
    command_group,
    open_study,
    report_skipped,
)
from ringless_shared.errors import RinglessError

app = command_group()


@app.command(rich_help_panel=panels.STATIONS)
def fetch(
    station: str,
    night: Annotated[datetime, typer.Argument(formats=["%Y-%m-%d"], help="The date of its evening.")],
    study: StudyFolder = None,
) -> None:
    """Have a station send a whole night's recordings."""
    from ringless_server.fleet.nights import ask_for_night

    opened = open_study(study)
    count, size = ask_for_night(opened, station, night.date())
    print(f"{count} recordings, {size / 1e6:.0f} MB, are to come into {opened.media / station / 'recordings'}.")
    print("They come while `ringless serve` runs, and `ringless status` counts them.")


@app.command(rich_help_panel=panels.NAMING)
def census(
    csv: CsvFile,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Sound, folders or CSV lists. Default: the stations' calls.")
    ] = None,
    cropped: Cropped = False,
    features: Annotated[Path | None, typer.Option(help="Count from this table's numeric columns instead.")] = None,
    method: Annotated[Literal["consensus", "lamda"], typer.Option(help="lamda is the paper's.")] = "consensus",
    report: Annotated[
        Path | None, typer.Option(help="Default: beside the CSV, ending in .html. Or a .json file.")
    ] = None,
    station: Annotated[list[str] | None, typer.Option(help="Only this station's calls; may be repeated.")] = None,
    since: Day = None,
    until: Day = None,
    least_snr: Annotated[float, typer.Option(help="Fainter calls, in dB, are left unassigned.")] = 6,
    bundle: BundleName = None,
    date_order: DateOrder = None,
    study: StudyFolder = None,
) -> None:
    """Count the birds that made some calls, and say which made each."""
    from ringless_server.inference.census.calls import COLUMNS, census_of_calls, from_files, from_stations
    from ringless_server.inference.census.features import census_of_table
    from ringless_server.inference.census.report import write_report
    from ringless_server.inference.todays_names import listener_of
    from ringless_shared.io.results import check_result
    from ringless_shared.io.tables import write_table

    report, skipped, heard = report or csv.with_suffix(".html"), list[str](), None
    if csv.resolve() == report.resolve():
        raise RinglessError(f"the report would overwrite {csv}. Give --csv another name.")
    for result in (csv, report):
        check_result(result, [features, *(paths or [])])
    if (features or paths) and (station or since or until):
        raise RinglessError("--station, --since and --until choose among the stations' calls")
    if features and paths:
        raise RinglessError("give either sound or --features")
    if features:
        counts, notes = census_of_table(features, csv, method)
    else:
        folder, opened = bundle_folder(study, bundle)
        listener = listener_of(folder, opened)
        if paths:
            entries = from_files(listener, paths, cropped, opened.zone if opened else None, date_order, skipped)
        else:
            entries = from_stations(
                listener,
                opened or open_study(study),
                skipped,
                station or [],
                *(day and day.date() for day in (since, until)),
            )
        rows, counts, counted, notes = census_of_calls(listener, entries, method, least_snr)
        write_table(csv, COLUMNS, rows)
        heard = listener, counted
        report_skipped(skipped, len({entry.file for entry in entries}) or 1)
    print("\n".join(map(str, counts)) or "There were no calls to count.", *notes, sep="\n", flush=True)
    write_report(report, counts, notes, method, heard)
    print(f"Wrote {csv} and {report}")
