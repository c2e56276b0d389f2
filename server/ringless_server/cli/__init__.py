"""The `ringless` command. Commands import what they need when they run, so that the others start quickly."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ringless_server.cli import (
    backup,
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

_PANELS = {
    "Start here": "demo init serve status",
    "Stations": "station image fetch",
    "Data in and out": "import export reidentify",
    "Models": "retrain enrol deploy rollback accuracy score",
    "Naming and counting": "identify find census strangers suggest name changes undo",
    "The server": "backup restore check user broker mosquitto",
}


class _ByTask(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        panels = {name: panel for panel, names in _PANELS.items() for name in names.split()}
        for name, panel in panels.items():
            self.commands[name].rich_help_panel = panel  # type: ignore[attr-defined]
        return list(dict.fromkeys([*panels, *self.commands]))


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


def program(asked: str = "") -> typer.Typer:
    """If `asked` is a command, only its own group is put together, which saves a twentieth of a short command."""
    parts = [part.app for part in (studies, stations, data, exports, bundles, models, sound, backup)]
    own = [part for part in parts for one in part.registered_commands if getattr(one.callback, "__name__", 0) == asked]
    app = command_group("Tell individual wild birds apart.")
    app.callback(cls=TyperGroup if own else _ByTask)(_before_a_command)
    for part in own or parts:
        app.add_typer(part)
    return app


def _run() -> None:
    try:
        program("".join(sys.argv[1:2]))()
    except Exception as error:
        from ringless_server.db.store import explain_failure

        if reason := explain_failure(error):
            raise RinglessError(reason) from None
        raise


def main() -> None:
    run_command(_run, "server")
