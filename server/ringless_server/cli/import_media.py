"""The `ringless import` commands that take pictures and sound."""

from pathlib import Path
from typing import Annotated

import typer

from ringless_server.cli.imports import Columns, DateOrder, DryRun, Encoding, import_options, report
from ringless_server.cli.options import Cropped, StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError

app = command_group()

Relabel = Annotated[bool, typer.Option("--relabel", help="Replace the labels that files have, but not a person's.")]
Kind = Annotated[str | None, typer.Option(help="Of them all, such as male or female.")]
Folders = Annotated[
    str | None, typer.Option(help="What each level of folders is, as in station/individual; - for neither.")
]


def checked_name(text: str) -> str:
    from ringless_shared.io.media_lists import individual_name

    if name := individual_name(text, "the name"):
        return name
    raise RinglessError(f"{text!r} means that a bird has no name. Choose another.")


def _kind(text: str | None) -> str | None:
    from ringless_shared.io.media_lists import kind_name

    return kind_name(text or "", "--kind")


def _levels(text: str | None) -> list[str]:
    from ringless_shared.io.media_folders import read_levels

    return read_levels(text) if text else []


@app.command()
def pictures(
    paths: Annotated[
        list[Path], typer.Argument(help="CSV lists, or folders with a folder per bird or TAG_DATE_TIME names.")
    ],
    cropped: Cropped = False,
    individual: Annotated[str | None, typer.Option(help='Label them all so; "not ours" for other animals.')] = None,
    folders: Folders = None,
    date_order: DateOrder = None,
    relabel: Relabel = False,
    station: Annotated[str | None, typer.Option(help="Where they were taken.")] = None,
    join_reads: Annotated[bool, typer.Option("--join-reads", help="Label them by that station's reads.")] = False,
    clock_offset: Annotated[
        float | None,
        typer.Option(min=-1e8, max=1e8, help="Seconds to add to the camera's times, to match the logger's."),
    ] = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import pictures, with their labels where they have them."""
    from ringless_server.imports.pictures import import_pictures

    name = checked_name(individual) if individual else None
    join = clock_offset or 0 if join_reads or clock_offset is not None else None
    if join is not None and (individual or not station):
        raise RinglessError("joining pictures with reads needs --station, and no --individual")
    account = import_pictures(
        open_study(study),
        paths,
        cropped,
        name,
        relabel=relabel,
        station=station,
        join=join,
        levels=_levels(folders),
        options=import_options(dry_run, encoding, column, date_order),
    )
    report(account)


@app.command()
def boxes(
    paths: Annotated[list[Path], typer.Argument(help="COCO, VIA, CVAT or MegaDetector files.")],
    pictures: Annotated[Path | None, typer.Option(help="The pictures' folder, if not beside the file.")] = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import boxes or polygons round birds, with their pictures, for the finder."""
    from ringless_server.imports.boxes import import_boxes

    report(import_boxes(open_study(study), paths, pictures, import_options(dry_run, encoding)))


@app.command()
def calls(
    paths: Annotated[list[Path], typer.Argument(help="CSV lists, or folders with a folder per bird.")],
    individual: Annotated[str | None, typer.Option(help="Label them all so.")] = None,
    kind: Kind = None,
    folders: Folders = None,
    date_order: DateOrder = None,
    relabel: Relabel = False,
    cropped: Annotated[bool, typer.Option("--cropped", hidden=True)] = True,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import files that are one call each, with their labels, for the voice model."""
    from ringless_server.imports.calls import import_calls

    name, options = (
        checked_name(individual) if individual else None,
        import_options(dry_run, encoding, column, date_order),
    )
    report(
        import_calls(
            open_study(study), paths, name, _kind(kind), relabel=relabel, levels=_levels(folders), options=options
        )
    )


@app.command()
def background(
    folders: Annotated[list[Path], typer.Argument(help="Folders with a folder per site.")],
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import sound with no calls in it, which is mixed into the calls so that no place gives a bird away."""
    from ringless_server.imports.calls import import_background

    report(import_background(open_study(study), folders, import_options(dry_run)))


@app.command()
def sounds(
    paths: Annotated[
        list[Path], typer.Argument(help="Folders with a folder per kind, or recordings with their label tables.")
    ],
    kind: Kind = None,
    relabel: Relabel = False,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import examples for the detector. The kind `noise` is for sound with no call."""
    from ringless_server.imports.examples import import_examples

    report(import_examples(open_study(study), paths, _kind(kind), relabel, import_options(dry_run, encoding, column)))
