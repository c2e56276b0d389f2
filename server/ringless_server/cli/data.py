"""Commands that bring data in and take it out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli.options import (
    BundleName,
    Cropped,
    CsvFile,
    StudyFolder,
    command_group,
    open_study,
    report_skipped,
)
from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.imports.media import Summary

app = command_group()
imports = command_group("Bring pictures, outlines and sound into the study.")
app.add_typer(imports, name="import")

DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For ambiguous dates.")]
Relabel = Annotated[bool, typer.Option("--relabel", help="Replace the labels that files already have.")]


def summarise(summary: "Summary", things: str) -> None:
    if done := summary.added + summary.already:
        print(f"Imported {summary.added} {things}; {summary.already} were there already.", *summary.notes, sep="\n")
    report_skipped(summary.skipped, done)


def checked_name(text: str) -> str:
    from ringless_shared.media_lists import individual_name

    if name := individual_name(text, "the name"):
        return name
    raise RinglessError(f"{text!r} means that a bird has no name. Choose another.")


@imports.command()
def pictures(
    paths: Annotated[
        list[Path], typer.Argument(help="CSV lists, or folders with a folder per bird or TAG_DATE_TIME names.")
    ],
    cropped: Cropped = False,
    individual: Annotated[str | None, typer.Option(help='Label them all so; "not ours" for other animals.')] = None,
    date_order: DateOrder = None,
    relabel: Relabel = False,
    study: StudyFolder = None,
) -> None:
    """Import pictures, with their labels where they have them."""
    from ringless_server.imports.pictures import import_pictures

    name = checked_name(individual) if individual else None
    summarise(import_pictures(open_study(study), paths, cropped, name, date_order, relabel), "pictures")


@imports.command()
def boxes(
    paths: Annotated[list[Path], typer.Argument(help="COCO or VIA files.")],
    pictures: Annotated[Path | None, typer.Option(help="The pictures' folder, if not beside the file.")] = None,
    study: StudyFolder = None,
) -> None:
    """Import boxes or polygons round birds, with their pictures, for the finder."""
    from ringless_server.imports.boxes import import_boxes

    summarise(import_boxes(open_study(study), paths, pictures), "outlined pictures")


@app.command()
def export(
    what: Literal["reads", "visits", "identifications", "calls"], csv: CsvFile, study: StudyFolder = None
) -> None:
    """Write what the stations recorded as a table."""
    from ringless_server import exports

    write = {
        "reads": exports.export_reads,
        "visits": exports.export_visits,
        "identifications": exports.export_identifications,
        "calls": exports.export_calls,
    }
    print(f"Wrote {write[what](open_study(study), csv)} {what} to {csv}")


@app.command()
def score(
    truths: Annotated[list[Path], typer.Argument(help="Files from `ringless-station replay --truth`.")],
    bundle: BundleName = None,
    study: StudyFolder = None,
) -> None:
    """Mark what stations sent back during a replay against who was really there."""
    from ringless_server.score import score_replays

    by_picture, by_visit = score_replays(open_study(study), truths, bundle)
    print(*by_picture.describe("pictures"), *by_visit.describe("visits"), sep="\n")


@app.command()
def strangers(study: StudyFolder = None) -> None:
    """Group untagged birds that keep coming back into candidates for you to name."""
    from ringless_server.strangers import PAGE, find_candidates

    opened = open_study(study)
    for number, visits in enumerate(candidates := find_candidates(opened), 1):
        print(f"Candidate {number}: {len(visits)} visits, {sum(len(visit.pictures) for visit in visits)} pictures")
    print(f"Look at the {len(candidates)} candidates in {opened.folder / PAGE}")


@app.command()
def name(
    candidate: int,
    individual: Annotated[str, typer.Argument(help='A name, or "not ours".')],
    without: Annotated[list[int] | None, typer.Option(help="A visit that shows another bird; may be repeated.")] = None,
    census: Annotated[Path | None, typer.Option(help="A census's CSV, if the number is one of its birds.")] = None,
    study: StudyFolder = None,
) -> None:
    """Confirm that a candidate from `strangers`, or a bird from `census`, is one bird. That labels it."""
    name = checked_name(individual)
    if census and without:
        raise RinglessError("to leave calls out, delete their rows from the census's CSV")
    if census:
        from ringless_server.census.naming import name_cluster

        labelled = f"{name_cluster(open_study(study), census, candidate, name)} calls"
    else:
        from ringless_server.strangers import name_candidate

        labelled = f"{name_candidate(open_study(study), candidate, name, without or [])} pictures"
    print(f"Labelled {labelled} as {name}. `ringless enrol` or `ringless retrain` will use them.")
