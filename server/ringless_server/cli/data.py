"""Commands that bring data in and label it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli.options import BundleName, Cropped, StudyFolder, command_group, open_study, report_skipped
from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.imports.media import Summary

app = command_group()
imports = command_group("Bring reads, birds, pictures, outlines and sound into the study.")
app.add_typer(imports, name="import")

DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For ambiguous dates.")]
Relabel = Annotated[bool, typer.Option("--relabel", help="Replace the labels that files already have.")]


def summarise(summary: "Summary", things: str) -> None:
    if done := summary.added + summary.already:
        print(f"Imported {summary.added} {things}; {summary.already} were there already.", *summary.notes, sep="\n")
    for line in summary.passed_over[:50]:
        typer.echo(f"Left out: {line}", err=True)
    if summary.passed_over[50:]:
        typer.echo(f"Left out: {len(summary.passed_over) - 50} more", err=True)
    report_skipped(summary.skipped, done, things != "reads")
    if summary.unfinished:
        raise RinglessError(f"{summary.unfinished} files were not imported, for the reasons above")


def checked_name(text: str) -> str:
    from ringless_shared.io.media_lists import individual_name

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
    station: Annotated[str | None, typer.Option(help="Where they were taken.")] = None,
    join_reads: Annotated[bool, typer.Option("--join-reads", help="Label them by that station's reads.")] = False,
    clock_offset: Annotated[
        float | None,
        typer.Option(min=-1e8, max=1e8, help="Seconds to add to the camera's times, to match the logger's."),
    ] = None,
    study: StudyFolder = None,
) -> None:
    """Import pictures, with their labels where they have them."""
    from ringless_server.imports.pictures import import_pictures

    name = checked_name(individual) if individual else None
    join = clock_offset or 0 if join_reads or clock_offset is not None else None
    if join is not None and (individual or not station):
        raise RinglessError("joining pictures with reads needs --station, and no --individual")
    summarise(import_pictures(open_study(study), paths, cropped, name, date_order, relabel, station, join), "pictures")


@imports.command()
def boxes(
    paths: Annotated[list[Path], typer.Argument(help="COCO or VIA files.")],
    pictures: Annotated[Path | None, typer.Option(help="The pictures' folder, if not beside the file.")] = None,
    study: StudyFolder = None,
) -> None:
    """Import boxes or polygons round birds, with their pictures, for the finder."""
    from ringless_server.imports.boxes import import_boxes

    summarise(import_boxes(open_study(study), paths, pictures), "outlined pictures")


@imports.command()
def reads(
    paths: Annotated[list[Path], typer.Argument(help="RFID loggers' files, tables of reads, or folders of them.")],
    station: Annotated[str | None, typer.Option(help="Default: what each file says, or else its name.")] = None,
    offset: Annotated[
        str | None, typer.Option(help="The loggers' clocks, as +01:00 or a zone. Default: the study's.")
    ] = None,
    date_order: DateOrder = None,
    study: StudyFolder = None,
) -> None:
    """Import what RFID loggers recorded."""
    from ringless_server.imports.log_times import read_offset
    from ringless_server.imports.reads import import_reads

    summarise(
        import_reads(open_study(study), paths, station, read_offset(offset) if offset else None, date_order), "reads"
    )


@imports.command()
def birds(table: Annotated[Path, typer.Argument(help="A CSV file or a workbook.")], study: StudyFolder = None) -> None:
    """Import a ringing list: each bird's ring, tags, name, sex and species."""
    from ringless_server.imports.birds import import_birds

    summarise(import_birds(open_study(study), table), "birds")


@imports.command()
def stations(
    table: Annotated[Path, typer.Argument(help="With station, latitude and longitude.")], study: StudyFolder = None
) -> None:
    """Import where loggers, cameras and recorders stand."""
    from ringless_server.imports.places import import_places

    summarise(import_places(open_study(study), table), "positions")


@app.command()
def changes(study: StudyFolder = None) -> None:
    """List the latest changes that people made to birds and labels."""
    from ringless_server.curation.changes import latest_changes

    with (opened := open_study(study)).store.connect() as connection:
        for one in latest_changes(connection, 50)[::-1]:
            undone = f" (undone by {one.undone_by})" * bool(one.undone_by)
            print(f"{one.number}  {opened.local(one.utc):%F %R}  {one.author}: {one.text}{undone}")


@app.command()
def undo(number: Annotated[int, typer.Argument(help="From `ringless changes`.")], study: StudyFolder = None) -> None:
    """Take a change back."""
    from ringless_server.curation.changes import undo

    print(f"Undid: {undo(open_study(study), number)}")


@app.command()
def score(
    truths: Annotated[list[Path], typer.Argument(help="Files from `ringless-station replay --truth`.")],
    bundle: BundleName = None,
    study: StudyFolder = None,
) -> None:
    """Mark what stations sent back during a replay against who was really there."""
    from ringless_server.evaluation.score import score_replays

    by_picture, by_visit = score_replays(open_study(study), truths, bundle)
    print(*by_picture.describe("pictures"), *by_visit.describe("visits"), sep="\n")


@app.command()
def strangers(study: StudyFolder = None) -> None:
    """Group untagged birds that keep coming back into candidates for you to name."""
    from ringless_server.inference.strangers import PAGE, find_candidates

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
        from ringless_server.inference.census.naming import name_cluster

        labelled = f"{name_cluster(open_study(study), census, candidate, name)} calls"
    else:
        from ringless_server.inference.strangers import name_candidate

        labelled = f"{name_candidate(open_study(study), candidate, name, without or [])} pictures"
    print(f"Labelled {labelled} as {name}. `ringless enrol` or `ringless retrain` will use them.")
