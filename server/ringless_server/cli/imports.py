"""`ringless import`: what its commands share, and those that take logs and tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli.options import StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.imports.account import Account
    from ringless_server.imports.run import ImportOptions

imports = command_group("Bring reads, birds, stations, pictures, outlines and sound into the study.")

DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For ambiguous dates.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be imported, and store nothing.")]
Encoding = Annotated[str, typer.Option(help="Of text files, such as cp1252 or utf-16.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADING", help="Which of a table's columns is which; may be repeated."),
]


def import_options(
    dry_run: bool, encoding: str = "utf-8", columns: list[str] | None = None, order: DateOrder = None
) -> "ImportOptions":
    from ringless_server.imports.run import ImportOptions

    named = {}
    for text in columns or []:
        name, _, heading = (part.strip() for part in text.partition("="))
        if not heading or name.lower() in named:
            raise RinglessError(f"--column takes each NAME=HEADING once, as in --column 'tag=PIT code', not {text!r}")
        named[name.lower()] = heading
    return ImportOptions(encoding=encoding, columns=named, order=order, dry_run=dry_run)


def report(account: "Account") -> None:
    for line in account.left_out():
        typer.echo(line, err=True)
    if account.files_used:
        print(*account.summary(), sep="\n")
    if account.failure:
        raise RinglessError(account.failure)


@imports.command()
def reads(
    paths: Annotated[list[Path], typer.Argument(help="RFID loggers' files, tables of reads, or folders of them.")],
    station: Annotated[str | None, typer.Option(help="Default: what each file says, or else its name.")] = None,
    station_from: Annotated[
        Literal["name", "folder"] | None, typer.Option(help="Whether a file's name or its folder is its station.")
    ] = None,
    offset: Annotated[
        str | None, typer.Option(help="The loggers' clocks, as +01:00 or a zone. Default: the study's.")
    ] = None,
    clock_offset: Annotated[
        str | None,
        typer.Option(
            help='For a wrong clock: seconds to add, or SHOWN=TRUE as in "2000-01-03 10:00=2025-05-03 14:10".'
        ),
    ] = None,
    date_order: DateOrder = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import what RFID loggers recorded."""
    from ringless_server.imports.reads.clock_options import read_correction, read_offset
    from ringless_server.imports.reads.importer import import_reads

    opened, zone = open_study(study), read_offset(offset) if offset else None
    correction = read_correction(clock_offset, zone or opened.zone, date_order) if clock_offset else None
    options = import_options(dry_run, encoding, column, date_order)
    report(
        import_reads(opened, paths, station, zone, correction=correction, station_from=station_from, options=options)
    )


@imports.command()
def birds(
    table: Annotated[Path, typer.Argument(help="A CSV file or a workbook.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Where it contradicts the study, the list is right.")
    ] = False,
    date_order: DateOrder = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import a ringing list: each bird's ring, tags, name, sex, species and dates."""
    from ringless_server.imports.birds import import_birds

    report(import_birds(open_study(study), table, replace, import_options(dry_run, encoding, column, date_order)))


@imports.command()
def stations(
    table: Annotated[Path, typer.Argument(help="With station, latitude and longitude; perhaps site, start and end.")],
    date_order: DateOrder = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import where loggers, cameras and recorders stand, and when."""
    from ringless_server.imports.places import import_places

    report(import_places(open_study(study), table, import_options(dry_run, encoding, column, date_order)))


@imports.command()
def effort(
    table: Annotated[Path, typer.Argument(help="With station, start and end; perhaps sensor.")],
    date_order: DateOrder = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import when loggers, and other sensors that report nothing themselves, were working."""
    from ringless_server.imports.effort import import_effort

    report(import_effort(open_study(study), table, import_options(dry_run, encoding, column, date_order)))


@imports.command()
def nests(
    table: Annotated[Path, typer.Argument(help="With station, sex, start, end and individual.")],
    date_order: DateOrder = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import who lives at each recorder, which labels the calls heard there."""
    from ringless_server.imports.nests import import_nests

    report(import_nests(open_study(study), table, import_options(dry_run, encoding, column, date_order)))


@imports.command()
def card(
    path: Annotated[Path, typer.Argument(help="A USB stick that has visited stations, or a card's data partition.")],
    station: Annotated[str | None, typer.Option(help="For a card that does not say whose it is.")] = None,
    dry_run: DryRun = False,
    study: StudyFolder = None,
) -> None:
    """Import what stations with no network collected. A stick then carries receipts and the bundle back."""
    from ringless_server.imports.cards import import_card

    for line in import_card(open_study(study), path, station, dry_run):
        print(line, flush=True)
