"""Commands that take data out."""

import getpass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import Best, BundleName, Day, StudyFolder, command_group, open_study, report_skipped
from ringless_shared.errors import RinglessError

app = command_group()

What = Literal[
    "reads",
    "visits",
    "identifications",
    "calls",
    "birds",
    "effort",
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


@app.command(rich_help_panel=panels.DATA)
def export(
    what: Annotated[What, typer.Argument(help="The first seven are tables; the rest take --out.")],
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Where to write a table as CSV.")] = None,
    parquet: Annotated[Path | None, typer.Option(dir_okay=False, help="Where to write a table as Parquet.")] = None,
    out: Annotated[Path | None, typer.Option(help="The file or folder, for the other formats.")] = None,
    bundle: Annotated[str | None, typer.Option(help="Use one bundle's answers, from `ringless reidentify`.")] = None,
    source: Annotated[
        list[str] | None, typer.Option(help="Believe only person, tag or model; may be repeated.")
    ] = None,
    since: Day = None,
    until: Day = None,
    gap: Annotated[
        float | None, typer.Option(min=0.1, max=3600, help="The seconds of absence that end a visit.")
    ] = None,
    occasion_days: Annotated[
        int | None, typer.Option(min=1, max=3660, help="The length of an occasion, for mark and secr. Default: 1.")
    ] = None,
    occasions: Annotated[
        list[str] | None, typer.Option(help="Occasions as first days or ranges: 2025-05-01..2025-05-07,2025-06-01.")
    ] = None,
    exact_coordinates: Annotated[bool, typer.Option("--exact-coordinates", help="Default: to 0.1°.")] = False,
    species: Annotated[str, typer.Option(help="The scientific name, for camtrap-dp.")] = "Aves",
    study: StudyFolder = None,
) -> None:
    """Write the study's data for R, MARK, Raven and others."""
    from ringless_server.exports import camtrap, coco, crops, mark, raven, secr, social
    from ringless_server.exports.captures import find_captures
    from ringless_server.exports.error_rates import export_error_rates
    from ringless_server.exports.export_filter import choose
    from ringless_server.exports.occasions import read_occasions
    from ringless_server.exports.tables import TABLES, export_table
    from ringless_shared.io.results import check_result

    if len(paths := [path for path in (csv, parquet, out) if path]) != 1:
        raise RinglessError("give one of --csv, --parquet and --out")
    if parquet and what not in TABLES:
        raise RinglessError(f"--parquet is for {', '.join(TABLES)}")
    if bundle and what in ("reads", "feedr", "birds", "effort"):
        raise RinglessError(f"--bundle has no bearing on {what}")
    if occasions and (occasion_days or what not in ("mark", "secr")):
        raise RinglessError("--occasions is for mark and secr, in place of --occasion-days")
    # A folder of crops looks like labels, and a model's guess must never pass for one.
    source = source or (["person", "tag"] if what == "crops" and not bundle else None)
    first, last = (moment.date() if moment else None for moment in (since, until))
    check_result(paths[0])
    wanted, path = choose(open_study(study), bundle, source, first, last, gap, exact_coordinates), paths[0]
    captures = partial(find_captures, wanted, occasion_days or 1, read_occasions(occasions or []))
    writers = {
        "gbi": lambda: social.export_gbi(wanted, path),
        "network": lambda: social.export_network(wanted, path),
        "mark": lambda: mark.export_mark(wanted, captures(), path, as_csv=bool(csv)),
        "secr": lambda: secr.export_secr(wanted, captures(), path),
        "raven": lambda: raven.export_raven(wanted, path),
        "coco": lambda: coco.export_coco(wanted, path),
        "crops": lambda: crops.export_crops(wanted, path),
        "camtrap-dp": lambda: camtrap.export_camtrap(wanted, path, species, getpass.getuser()),
    }
    as_parquet = bool(parquet or (out and path.suffix.lower() == ".parquet"))
    print(export_table(wanted, what, path, as_parquet) if what in TABLES else writers[what]())
    if what in ("feedr", "camtrap-dp") and wanted.sites.stations and not exact_coordinates:
        print("Positions are rounded to 0.1°. --exact-coordinates gives them as they are.")
    if bundle:
        errors = path / "errors.csv" if path.is_dir() else path.with_name(f"{path.stem}-errors.csv")
        print(export_error_rates(wanted, errors))


@app.command(rich_help_panel=panels.DATA)
def reidentify(bundle: BundleName = None, best: Best = False, study: StudyFolder = None) -> None:
    """Go over the stored pictures and calls with one bundle, for `export --bundle`."""
    from ringless_models.vision.recogniser import Recogniser
    from ringless_server.inference.best.recogniser import BestRecogniser
    from ringless_server.inference.reidentification import reidentify
    from ringless_server.registry.bundles import choose_bundle

    folder = choose_bundle(opened := open_study(study), bundle)
    recogniser = BestRecogniser(opened, folder) if best else Recogniser(folder)
    done, skipped = reidentify(opened, folder, recogniser)
    print(
        f"Bundle {recogniser.name} went through {done['pictures']} new pictures "
        f"in {done['visits']} visits, and {done['calls']} calls."
    )
    report_skipped(skipped, 1, done_are_files=False)
    print(f"Next: `ringless export visits --bundle {recogniser.name} --csv visits.csv`")
