"""The `ringless` command. Commands import what they need when they run, so that the others start quickly."""

from typing import Annotated

import typer

from ringless_server.cli import (
    backup,
    brokers,
    bundles,
    data,
    exports,
    fleet,  # noqa: F401 (it adds to `stations`)
    models,
    sound,
    stations,
    studies,
)
from ringless_server.cli.options import StudyFolder, command_group, remember_study
from ringless_shared.errors import RinglessError, run_command


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("ringless"))
        raise typer.Exit


def _before_a_command(
    study: StudyFolder = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the release.")] = False,
) -> None:
    remember_study(study)


def program() -> typer.Typer:
    app = command_group("Tell individual wild birds apart.")
    app.callback()(_before_a_command)
    for part in (studies, stations, exports, bundles, models, sound, data, backup, brokers):
        app.add_typer(part.app)
    return app


def _run() -> None:
    try:
        program()()
    except Exception as error:
        from ringless_server.db.store import explain_failure

        if reason := explain_failure(error):
            raise RinglessError(reason) from None
        raise


def main() -> None:
    run_command(_run, "server")
