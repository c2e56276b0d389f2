"""Commands that run a bundle on files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import (
    Best,
    BundleName,
    Cropped,
    CsvFile,
    StudyFolder,
    bundle_folder,
    command_group,
    open_study,
    report_skipped,
)

if TYPE_CHECKING:
    from ringless_models.vision.recogniser import Recognises
    from ringless_server.inference.tabulate import Reader

app = command_group()

Paths = Annotated[list[Path], typer.Argument(help="Pictures, videos, sound, or folders of them.")]


def _write(paths: list[Path], csv: Path, readers: "list[Reader]") -> None:
    from ringless_server.inference.tabulate import tabulate
    from ringless_shared.io.results import check_result
    from ringless_shared.io.tables import write_table

    check_result(csv, paths)
    header, rows, files = tabulate(paths, readers, skipped := list[str]())
    count = write_table(csv, header, rows)
    print(f"Wrote {count} rows for {files - len(skipped)} files to {csv}")
    report_skipped(skipped, files - len(skipped))


@app.command(rich_help_panel=panels.NAMING)
def find(paths: Paths, csv: CsvFile, bundle: BundleName = None, study: StudyFolder = None) -> None:
    """Write a row for each bird found in a picture, and each call found in sound."""
    from ringless_models.sound.listener import Listener
    from ringless_models.vision.recogniser import Recogniser
    from ringless_server.inference.identify import bird_finder
    from ringless_server.inference.identify_calls import call_finder

    folder, _ = bundle_folder(study, bundle)
    _write(paths, csv, [bird_finder(Recogniser(folder)), call_finder(Listener(folder))])


@app.command(rich_help_panel=panels.NAMING)
def identify(
    paths: Paths,
    csv: CsvFile,
    cropped: Cropped = False,
    best: Best = False,
    bundle: BundleName = None,
    gap: Annotated[float, typer.Option(min=0.2, help="Seconds out of sight that end a visit in a video.")] = 2.0,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write copies of videos with names drawn in.")
    ] = None,
    study: StudyFolder = None,
) -> None:
    """Write who each bird is: a row per bird in a picture, per visit in a video, and per call in sound."""
    from ringless_server.inference.identify import bird_identifier
    from ringless_server.inference.identify_calls import call_identifier
    from ringless_server.inference.todays_names import listener_of, recogniser_of
    from ringless_server.registry.summary import summary_of

    folder, opened = bundle_folder(study, bundle)
    summary = summary_of(folder)
    recogniser: Recognises
    if best:
        from ringless_server.inference.best.recogniser import BestRecogniser

        recogniser = BestRecogniser(opened or open_study(study), folder, todays_names=True)
    else:
        recogniser = recogniser_of(folder, opened)
    readers = [
        bird_identifier(recogniser, cropped, gap, annotate, summary),
        call_identifier(listener_of(folder, opened), cropped, summary),
    ]
    _write(paths, csv, readers)
