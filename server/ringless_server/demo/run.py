"""`ringless demo`."""

import time
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

from ringless_models.training_settings import DetectorSettings, FinderSettings, SightSettings, VoiceSettings
from ringless_server.demo.listening import import_last_season, listen
from ringless_server.demo.processes import finish, free_ports, running
from ringless_server.demo.season import draw_season, tag_of
from ringless_server.evaluation.score import score_replays
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deploy
from ringless_server.imports.birds import import_birds
from ringless_server.imports.boxes import import_boxes
from ringless_server.inference.strangers import find_candidates
from ringless_server.monitoring.status import station_statuses
from ringless_server.progress import say
from ringless_server.study.folder import Study
from ringless_server.study.settings import EmbeddedBroker, StudySettings
from ringless_server.training.pipeline import Options, retrain
from ringless_shared.io.tables import write_table

STATIONS = ("north", "south")
TAGGED, STRANGERS = range(1, 13), range(101, 107)
_NAMES = ("Alder", "Briar", "Clover", "Dock", "Elder", "Fern", "Gorse", "Hazel", "Ivy", "Juniper", "Kale", "Larch")
FIRST_DAY = date(2025, 5, 1)


def _days(first: int, count: int) -> list[date]:
    return [FIRST_DAY + timedelta(first + day) for day in range(count)]


def _replay(study: Study, folder: Path, season: str, *options: object) -> None:
    """Both stations at once, each with its daemons."""
    with ExitStack() as stack:
        processes = {}
        for name in STATIONS:
            pictures, log = folder / season / name, folder / f"{name}.log"
            arguments = [pictures / "list.csv", "--empty", pictures / "empty.jpg", "--truth", pictures / "truth.csv"]
            arguments += ["--settings", study.folder / "stations" / f"{name}.toml", "--data", folder / name]
            processes[log] = stack.enter_context(running("ringless_device", "replay", *arguments, *options, log=log))
        while any(process.poll() is None for process in processes.values()):
            time.sleep(4)
            say(
                "  "
                + "; ".join(
                    f"{status.name}: {status.reads} reads, {status.pictures} pictures"
                    for status in station_statuses(study)
                )
            )
        for log, process in processes.items():
            finish(process, log)


def run_demo(folder: Path, keep: bool) -> None:
    say(
        "Everything in this demo is simulated: the birds are drawn, their calls are synthetic, "
        "and the readers, cameras and microphones replay them."
    )
    broker_port, api_port = free_ports(2)
    # Drawn birds are large and plain, so small inputs and short training do.
    settings = StudySettings(
        timezone="UTC",
        api_port=api_port,
        broker=EmbeddedBroker(listen="127.0.0.1", port=broker_port),
        finder=FinderSettings(size=192, steps=300, teacher="none"),
        sight=SightSettings(recipe="compact", size=64, steps=700),
        detector=DetectorSettings(steps=250),
        voice=VoiceSettings(steps=350),
    )
    study = Study.create(folder / "study", settings)
    say(f"[1/6] Drawing {len(TAGGED)} tagged birds and {len(STRANGERS)} strangers")
    for feeder, name in enumerate(STATIONS):
        add_station(study, name, latitude=51.77 + feeder / 500, longitude=-1.34)
        draw_season(folder / "summer" / name, feeder, [*TAGGED[: 8 + 4 * feeder]], _days(23, 2), per_visit=2)
        draw_season(folder / "spring" / name, feeder, TAGGED, _days(0, 5), per_visit=3, crowds=0.1)
        draw_season(folder / "later" / name, feeder, [*TAGGED, *STRANGERS], _days(20, 2), per_visit=3)

    with running("ringless_server", "serve", "--study", study.folder, log=folder / "server.log") as server:
        say("[2/6] Two stations read tags and take pictures for five days, with no model")
        _replay(study, folder, "spring")
        say("[3/6] Importing the drawings' outlines, since the teachers know only real birds, and last season's calls")
        import_last_season(study, folder / "last-season")
        write_table(
            folder / "ringing.csv",
            ("name", "ring", "tag", "sex"),
            [
                (name, f"DEMO{bird:03d}", tag_of(bird), "FM"[bird % 2])
                for bird, name in zip(TAGGED, _NAMES, strict=True)
            ],
        )
        import_birds(study, folder / "ringing.csv")
        import_boxes(study, [folder / "spring" / name / "outlines.json" for name in STATIONS])
        say("[4/6] Retraining and deploying")
        bundle, notes = retrain(study, Options())
        say("\n".join(notes))
        deploy(study, bundle)
        say("[5/6] Two weeks later the birds come back without tags, and strangers with them")
        _replay(study, folder, "later", "--no-tags", "--await-bundle")
        for station in station_statuses(study):
            print(f"Station {station.name} runs bundle {station.bundle}")
        _, visits = score_replays(study, [folder / "later" / name / "truth.csv" for name in STATIONS])
        print(
            "Simulated birds, as the stations reported them:",
            *visits.describe("untagged visits"),
            sep="\n  ",
            flush=True,
        )
        say("Then they wear their tags again, which tests the bundle at no cost")
        _replay(study, folder, "summer")
        say("[6/6] A third station listens through a night, to known birds and strangers")
        find_candidates(study)
        listen(study, folder)
        if keep:
            print("The simulated stations have stopped, so the pages will raise alerts about them.")
            print(f"The pages are at http://127.0.0.1:{api_port}/. Ctrl-C ends the demo.", flush=True)
            server.wait()
