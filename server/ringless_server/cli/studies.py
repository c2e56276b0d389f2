"""Commands that make, serve and show a study."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from ringless_server.cli import panels
from ringless_server.cli.options import StudyFolder, command_group, open_study
from ringless_shared.errors import RinglessError, explain

app = command_group()


@app.command(rich_help_panel=panels.START)
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Keep serving afterwards.")] = False,
    folder: Annotated[
        Path | None, typer.Option(help="Work here and leave the files, not in a temporary folder.")
    ] = None,
) -> None:
    """Run the whole loop on this machine, with simulated birds and stations."""
    import tempfile

    from ringless_server.demo.run import run_demo

    with tempfile.TemporaryDirectory(prefix="ringless-demo-") as temporary:
        run_demo(folder or Path(temporary), keep)


@app.command(rich_help_panel=panels.START)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path(),
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin. Default: this machine's.")] = None,
    address: Annotated[
        list[str] | None, typer.Option(help="Where stations reach this machine; may be repeated.")
    ] = None,
    listen: Annotated[str, typer.Option(help="The address that the broker listens on.")] = "0.0.0.0",
    broker_port: int = 8883,
    api_port: int = 8080,
    database: Annotated[str | None, typer.Option(help="An empty PostgreSQL database's URL. Default: SQLite.")] = None,
    preset: Annotated[Literal["kiwi"] | None, typer.Option(help="For sound. Default: inferred from the calls.")] = None,
) -> None:
    """Make a study."""
    import tzlocal
    from pydantic import ValidationError

    from ringless_models.training_settings import SoundSettings
    from ringless_server.study.folder import SETTINGS_FILE, Study
    from ringless_server.study.settings import EmbeddedBroker, StudySettings

    try:
        broker = EmbeddedBroker(listen=listen, port=broker_port, addresses=address or [])
        settings = StudySettings(
            timezone=timezone or tzlocal.get_localzone_name() or "UTC",
            api_port=api_port,
            broker=broker,
            database=database,
            sound=SoundSettings(preset=preset),
        )
    except ValidationError as error:
        raise RinglessError(explain(error)) from None
    Study.create(folder, settings)
    print(f"Made a study in {folder}, in time zone {settings.timezone}. Its settings are in {SETTINGS_FILE}.")
    print("Next, in that folder: `ringless station add NAME` and `ringless serve`, or `ringless import`.")


@app.command(rich_help_panel=panels.START)
def serve(
    study: StudyFolder = None,
    broker: Annotated[bool, typer.Option(help="Turn off if Mosquitto or `ringless broker` runs.")] = True,
) -> None:
    """Run the broker, take in what stations send, send them bundles, and serve the pages."""
    import asyncio

    from ringless_server.cli.forms import command_forms
    from ringless_server.serve import serve

    opened = open_study(study)
    opened.store.connect().close()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(serve(opened, broker, command_forms()))


@app.command(rich_help_panel=panels.START)
def status(study: StudyFolder = None, json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show the study's data, bundles and stations."""
    from ringless_server.monitoring.status import study_status

    now = study_status(open_study(study))
    if json:
        print(now.model_dump_json(indent=2))
        return
    print(f"Reads: {now.reads}")
    print(f"Pictures: {now.pictures} ({now.tagged} with a tag, {now.labelled} labelled, {now.outlined} outlined)")
    if now.sounds:
        print("Sound:", ", ".join(f"{count} {purpose}s" for purpose, count in now.sounds.items()))
    print(f"Bundles: {', '.join(now.bundles) or 'none'}\nDeployed: {now.deployed or 'none'}")
    for name, why in list(now.held_back.items())[-3:]:
        print(f"Bundle {name} is not in use: {why}")
    for name, lines in now.drift.items():
        for line in lines:
            print(f"ALERT on bundle {name}. {line}")
    for station in now.stations:
        state = "online" if station.online else f"last seen {station.last_seen}" if station.last_seen else "never seen"
        if station.group:
            state = f"in group {station.group}; {state}"
        if station.revoked:
            state = f"revoked; {state}"
        totals = f"{station.reads} reads, {station.pictures} pictures, {station.visits} visits"
        print(f"Station {station.name}: {state}; {totals}")
        print(f"  bundle {station.bundle}")
        for line in [*(station.heartbeat.describe() if station.heartbeat else []), *station.orders]:
            print(f"  {line}")
        if station.sounds:
            print(f"  {station.on_sounds()}")
        if station.miss_rate is not None:
            print(
                f"  no bird found in {station.miss_rate:.0%} of its latest tagged pictures. {station.advice}".rstrip()
            )
    if not now.stations:
        print("No stations yet. Add one with `ringless station add NAME`.")
