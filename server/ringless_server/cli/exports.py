"""Commands that take data out."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli.options import BundleName, Day, StudyFolder, command_group, open_study, report_skipped
from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.exports.export_filter import ExportFilter

app = command_group()

What = Literal[
    "reads",
    "visits",
    "identifications",
    "calls",
    "birds",
    "feedr",
    "gbi",
    "network",
    "mark",
    "secr",
    "raven",
    "coco",
    "crops",
    "camtrap-dp",
]


@app.command()
def export(
    what: Annotated[What, typer.Argument(help="The first six are tables; the rest take --out.")],
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Where to write a table as CSV.")] = None,
    parquet: Annotated[Path | None, typer.Option(dir_okay=False, help="Where to write a table as Parquet.")] = None,
    out: Annotated[Path | None, typer.Option(help="The file or folder, for the other formats.")] = None,
    bundle: Annotated[str | None, typer.Option(help="One bundle's series, from `ringless reidentify`.")] = None,
    source: Annotated[
        list[str] | None, typer.Option(help="Believe only person, tag or model; may be repeated.")
    ] = None,
    since: Day = None,
    until: Day = None,
    gap: Annotated[
        float | None, typer.Option(min=0.1, max=3600, help="Seconds between reads that end a visit.")
    ] = None,
    occasion_days: Annotated[int, typer.Option(min=1, max=3660, help="For mark and secr.")] = 1,
    exact_coordinates: Annotated[bool, typer.Option("--exact-coordinates", help="Default: to 0.1°.")] = False,
    species: Annotated[str, typer.Option(help="The scientific name, for camtrap-dp.")] = "Aves",
    study: StudyFolder = None,
) -> None:
    """Write the study's data for R, MARK, Raven and others."""
    from ringless_server.exports.export_filter import choose
    from ringless_server.exports.tables import TABLES

    if len(paths := [one for one in (csv, parquet, out) if one]) != 1:
        raise RinglessError("give one of --csv, --parquet and --out")
    if parquet and what not in TABLES:
        raise RinglessError(f"--parquet is for {', '.join(TABLES)}")
    if bundle and what in ("reads", "feedr", "birds"):
        raise RinglessError(f"--bundle has no bearing on {what}")
    # A folder of crops looks like labels, and a model's guess must never pass for one.
    source = source or (["person", "tag"] if what == "crops" and not bundle else None)
    first, last = (one and one.date() for one in (since, until))
    choice, path = choose(open_study(study), bundle, source, first, last, gap, exact_coordinates), paths[0]
    if what in TABLES:
        sheet = TABLES[what](choice)
        count = sheet.to_parquet(path) if parquet or (out and path.suffix.lower() == ".parquet") else sheet.to_csv(path)
        print(f"Wrote {count} {'reads' if what == 'feedr' else what} to {path}")
    else:
        from ringless_server.exports import camtrap, captures, media, social

        writers = {
            "gbi": lambda: social.export_gbi(choice, path),
            "network": lambda: social.export_network(choice, path),
            "mark": lambda: captures.export_mark(choice, path, occasion_days),
            "secr": lambda: captures.export_secr(choice, path, occasion_days),
            "raven": lambda: media.export_raven(choice, path),
            "coco": lambda: media.export_coco(choice, path),
            "crops": lambda: media.export_crops(choice, path),
            "camtrap-dp": lambda: camtrap.export_camtrap(choice, path, species, getpass.getuser()),
        }
        print(writers[what]())
    if what in ("feedr", "camtrap-dp") and choice.places and not exact_coordinates:
        print("Positions are rounded to 0.1°. --exact-coordinates gives them as they are.")
    if bundle:
        _give_error_rates(choice, path / "errors.csv" if path.is_dir() else path.with_name(f"{path.stem}-errors.csv"))


def _give_error_rates(choice: "ExportFilter", path: Path) -> None:
    from ringless_server.exports.error_rates import ERROR_COLUMNS, error_rates
    from ringless_shared.io.tables import write_table

    write_table(path, ERROR_COLUMNS, rows := error_rates(choice))
    for _, what, birds, outcome, count, of, share, low, high in rows:
        print(f"{what.capitalize()} by {birds}, {outcome}: {count} of {of}, {share:.1%} ({low:.1%} to {high:.1%})")
    if rows:
        print(f"These are from tagged or labelled birds, on days that the bundle has not seen. They are in {path}")
    else:
        print("Its error rates cannot be measured: no tagged or labelled bird came on a day that it has not seen.")


@app.command()
def reidentify(bundle: BundleName = None, study: StudyFolder = None) -> None:
    """Go over the stored pictures and calls with one bundle, for `export --bundle`."""
    from ringless_server.inference.reidentification import reidentify
    from ringless_server.registry.bundles import choose_bundle

    folder = choose_bundle(opened := open_study(study), bundle)
    done, skipped = reidentify(opened, folder)
    print(
        f"Bundle {folder.name} went through {done['pictures']} new pictures "
        f"in {done['visits']} visits, and {done['calls']} calls."
    )
    report_skipped(skipped, 1, done_are_files=False)
    print(f"Next: `ringless export visits --bundle {folder.name} --csv visits.csv`")
