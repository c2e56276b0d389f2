"""Commands that make bundles, send them out, and say how they do."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import Group, StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from ringless_server.study.folder import Study

app = command_group()

Deploy = Annotated[bool, typer.Option("--deploy", help="Send the bundle to the stations, if it passes the gate.")]
Wait = Annotated[float, typer.Option(min=0, help="Seconds to wait for stations that are online to switch.")]


def _show_rollout(study: "Study", name: str, wait: float) -> None:
    from ringless_server.monitoring.status import is_served, station_statuses
    from ringless_server.registry.withdrawals import taken_back

    print(f"Deployed bundle {name}", flush=True)
    deadline = time.monotonic() + wait
    while (served := is_served(study)) and time.monotonic() < deadline:
        if not any(station.switching for station in station_statuses(study) if station.wanted == name):
            break
        time.sleep(0.5)
    if why := taken_back(study).get(name):
        raise RinglessError(f"bundle {name} was withdrawn, since {why}")
    stations = [station for station in station_statuses(study) if station.wanted == name and not station.revoked]
    for station in stations:
        print(f"Station {station.name} runs {station.bundle}")
    if stations and not served:
        print("Stations get it only while `ringless serve` runs.")


def _conclude(study: "Study", bundle: Path, notes: list[str], group: str, deploy: bool, wait: float) -> None:
    from ringless_server.evaluation import gate
    from ringless_server.fleet.deployments import deployed

    decision = gate.decide(study, bundle, group)
    print(*notes, *gate.describe(decision), f"Bundle {bundle.name}; its report is {bundle / 'report.html'}", sep="\n")
    if deploy and deployed(study, group) != bundle.name:
        gate.deploy_if_passed(study, bundle, group, decision)
    if deploy:
        _show_rollout(study, bundle.name, wait)


@app.command(rich_help_panel=panels.MODELS)
def retrain(
    only: Annotated[
        Literal["finder", "sight", "detector", "voice"] | None, typer.Option(help="Keep the other models as they are.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Force one, such as pretrained, compact or spectral.")
    ] = None,
    deploy: Deploy = False,
    if_needed: Annotated[bool, typer.Option("--if-needed", help="Only on drift, or for birds that are new.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="No warm start: compare the recipes afresh.")] = False,
    group: Group = "",
    weights: Annotated[str | None, typer.Option(metavar="FILE|none", help="Replaces the pretrained start.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Cut every stage short, for a trial.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="For everything random in training.")] = 0,
    format: Annotated[Literal["onnx", "tflite"], typer.Option(help="The kind of file that stations run.")] = "onnx",
    wait: Wait = 120,
    study: StudyFolder = None,
) -> None:
    """Train what has new data, quantise, evaluate, and write a bundle with its report."""
    opened = open_study(study)
    from ringless_models.training import distributed
    from ringless_server.training import pipeline
    from ringless_server.training.reasons import reasons_to_retrain

    options = pipeline.Options(only, recipe, weights, steps, format, group, seed, fresh or if_needed)
    with distributed.joined():
        reasons = distributed.from_leader(lambda: reasons_to_retrain(opened, group)) if if_needed else None
        if reasons is not None and distributed.leads():
            print(*reasons or ["No retrain is needed: there is no drift, and no new bird."], sep="\n", flush=True)
        if reasons == []:
            return
        if not distributed.leads():
            return pipeline.help_retrain(opened, options)
        bundle, notes = pipeline.retrain(opened, options)
    _conclude(opened, bundle, notes, group, deploy, wait)


@app.command(rich_help_panel=panels.MODELS)
def enrol(deploy: Deploy = False, group: Group = "", wait: Wait = 120, study: StudyFolder = None) -> None:
    """Add newly tagged or named birds to the gallery, with no training."""
    from ringless_server.training.enrol import enrol

    opened = open_study(study)
    _conclude(opened, *enrol(opened, group), group, deploy, wait)


@app.command(rich_help_panel=panels.MODELS)
def deploy(
    bundle: Annotated[str | None, typer.Argument(help="Default: the newest, if it passes the gate.")] = None,
    group: Group = "",
    at_once: Annotated[bool, typer.Option("--at-once", help="Do not wait for a canary.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if the gate found it worse.")] = False,
    wait: Wait = 120,
    stick: Annotated[Path | None, typer.Option(help="Also put it on this USB stick, for offline stations.")] = None,
    study: StudyFolder = None,
) -> None:
    """Send a bundle to one station and, when it is steady there, to the rest."""
    from ringless_server.evaluation import gate
    from ringless_server.registry.bundles import choose_bundle, newest_bundle

    opened = open_study(study)
    if force and bundle is None:
        raise RinglessError("--force needs the bundle's name or number")
    if bundle is None:
        folder = newest_bundle(opened, group, unproven=True) or choose_bundle(opened, None, group)
        for line in gate.describe(decision := gate.decide(opened, folder, group)):
            print(line)
        name = gate.deploy_if_passed(opened, folder, group, decision, at_once)
    else:
        name = gate.deploy_by_name(opened, choose_bundle(opened, bundle), group, at_once, force)
    _show_rollout(opened, name, wait)
    if stick:
        from ringless_server.fleet.stick_orders import put_orders

        print(f"Put bundle {' and '.join(put_orders(opened, stick)) or 'none'} on {stick}")


@app.command(rich_help_panel=panels.MODELS)
def rollback(
    group: Group = "",
    rejoin: Annotated[
        bool, typer.Option("--rejoin", help="Have the group run the whole study's bundles again.")
    ] = False,
    wait: Wait = 120,
    study: StudyFolder = None,
) -> None:
    """Send the stations back to the bundle that they ran before."""
    from ringless_server.fleet import deployments

    opened = open_study(study)
    _show_rollout(opened, (deployments.rejoin if rejoin else deployments.roll_back)(opened, group), wait)


@app.command(rich_help_panel=panels.MODELS)
def accuracy(
    by: Annotated[list[str] | None, typer.Option(help="station (the default), bird or day; may be repeated.")] = None,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the table here.")] = None,
    study: StudyFolder = None,
) -> None:
    """Show how each bundle named the tagged birds that it met in the field."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ringless_server.evaluation import live_accuracy
    from ringless_server.evidence.visit_tags import mark_all_visits
    from ringless_shared.io.tables import write_table

    keys = ["bundle", *dict.fromkeys(by or ["station"])]
    if set(keys[1:]) - {"station", "bird", "day"}:
        raise RinglessError("--by takes station, bird or day")
    mark_all_visits(opened := open_study(study))
    with opened.store.connect() as connection:
        tallies = live_accuracy.tally(
            live_accuracy.tested_visits(opened, connection), lambda visit: tuple(getattr(visit, key) for key in keys)
        )
    header = [*keys, "visits", "right", "wrong", "unknown", "visits_by_new_birds", "new_birds_named"]
    rows = [
        (*key, own.known, own["right"], own["wrong"], own["unknown"], own["new"] + own["new named"], own["new named"])
        for key, own in sorted(tallies.items())
    ]
    if csv:
        print(f"Wrote {write_table(csv, header, rows)} rows to {csv}")
    elif rows:
        table = Table(*(name.replace("_", " ") for name in header), box=None)
        for row in rows:
            table.add_row(*(Text(str(cell)) for cell in row))
        Console().print(table)
    else:
        print("No bundle has met a tagged bird at a station yet.")
