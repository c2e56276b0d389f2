"""Commands that make, send out and run bundles."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ringless_server.cli.options import (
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
    from ringless_server.study import Study

app = command_group()

Deploy = Annotated[bool, typer.Option("--deploy", help="Send the bundle to the stations.")]
Wait = Annotated[float, typer.Option(min=0, help="Seconds to wait for stations that are online to switch.")]
Paths = Annotated[list[Path], typer.Argument(help="Pictures, videos, sound, or folders of them.")]


def _show_rollout(study: "Study", name: str, wait: float) -> None:
    from ringless_server.status import is_served, station_statuses

    print(f"Deployed bundle {name}", flush=True)
    deadline = time.monotonic() + wait
    while (served := is_served(study)) and time.monotonic() < deadline:
        if not any(station.is_switching(name) for station in station_statuses(study)):
            break
        time.sleep(0.5)
    for station in (stations := station_statuses(study)):
        print(f"Station {station.name} runs {station.bundle_state(name)}")
    if stations and not served:
        print("Stations get it only while `ringless serve` runs.")


def _conclude(study: "Study", bundle: Path, notes: list[str], deploy: bool, wait: float) -> None:
    from ringless_server import rollout

    print(*notes, f"Bundle {bundle.name}; its report is {bundle / 'report.html'}", sep="\n")
    if deploy:
        _show_rollout(study, rollout.deploy(study, bundle), wait)


@app.command()
def retrain(
    only: Annotated[
        Literal["finder", "sight", "detector", "voice"] | None, typer.Option(help="Keep the other models as they are.")
    ] = None,
    recipe: Annotated[Literal["compact", "vgg19", "kiwinet"] | None, typer.Option(help="Default: the study's.")] = None,
    deploy: Deploy = False,
    weights: Annotated[str | None, typer.Option(metavar="FILE|none", help="Replaces the pretrained start.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Cut every stage short, for a trial.")] = None,
    format: Annotated[Literal["onnx", "tflite"], typer.Option(help="The kind of file that stations run.")] = "onnx",
    wait: Wait = 120,
    study: StudyFolder = None,
) -> None:
    """Train what has new data, quantise, evaluate, and write a bundle with its report."""
    opened = open_study(study)
    from ringless_server.retrain import pipeline

    _conclude(opened, *pipeline.retrain(opened, pipeline.Options(only, recipe, weights, steps, format)), deploy, wait)


@app.command()
def enrol(deploy: Deploy = False, wait: Wait = 120, study: StudyFolder = None) -> None:
    """Add newly tagged or named birds to the gallery, with no training."""
    from ringless_server.retrain.enrol import enrol

    opened = open_study(study)
    _conclude(opened, *enrol(opened), deploy, wait)


@app.command()
def deploy(
    bundle: Annotated[str | None, typer.Argument(help="Default: the newest.")] = None,
    wait: Wait = 120,
    stick: Annotated[Path | None, typer.Option(help="Also put it on this USB stick, for offline stations.")] = None,
    study: StudyFolder = None,
) -> None:
    """Send a bundle to the stations."""
    from ringless_server import rollout
    from ringless_server.bundles import choose_bundle

    opened = open_study(study)
    _show_rollout(opened, rollout.deploy(opened, choose_bundle(opened, bundle)), wait)
    if stick:
        from ringless_server.imports.cards import put_bundle

        print(f"Put bundle {put_bundle(opened, stick)} on {stick}")


@app.command()
def rollback(wait: Wait = 120, study: StudyFolder = None) -> None:
    """Send the stations back to the bundle deployed before."""
    from ringless_server.rollout import roll_back

    opened = open_study(study)
    _show_rollout(opened, roll_back(opened), wait)


def _summarise(csv: Path, rows: int, files: int, skipped: list[str]) -> None:
    print(f"Wrote {rows} rows for {files} files to {csv}")
    report_skipped(skipped, files)


@app.command()
def find(paths: Paths, csv: CsvFile, bundle: BundleName = None, study: StudyFolder = None) -> None:
    """Write a row for each bird found in a picture, and each call found in sound."""
    from ringless_models.recogniser import Recogniser
    from ringless_models.sound.listener import Listener
    from ringless_server.identify import bird_finder
    from ringless_server.identify_calls import call_finder
    from ringless_server.tabulate import tabulate

    folder, _ = bundle_folder(study, bundle)
    _summarise(csv, *tabulate(paths, csv, [bird_finder(Recogniser(folder)), call_finder(Listener(folder))]))


@app.command()
def identify(
    paths: Paths,
    csv: CsvFile,
    cropped: Cropped = False,
    bundle: BundleName = None,
    gap: Annotated[float, typer.Option(min=0.2, help="Seconds out of sight that end a visit in a video.")] = 2.0,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write copies of videos with names drawn in.")
    ] = None,
    study: StudyFolder = None,
) -> None:
    """Write who each bird is: a row per bird in a picture, per visit in a video, and per call in sound."""
    from ringless_models.recogniser import Recogniser
    from ringless_models.sound.listener import Listener
    from ringless_server.identify import bird_identifier
    from ringless_server.identify_calls import call_identifier
    from ringless_server.tabulate import tabulate

    folder, _ = bundle_folder(study, bundle)
    readers = [bird_identifier(Recogniser(folder), cropped, gap, annotate), call_identifier(Listener(folder), cropped)]
    _summarise(csv, *tabulate(paths, csv, readers))
