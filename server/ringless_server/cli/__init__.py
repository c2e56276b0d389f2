"""The `ringless` command. Commands import what they need when they run, so that the others start quickly."""

import atexit
import gc
import os

from ringless_server.cli import bundles, data, exports, fleet, models, safekeeping, sound, stations, studies  # noqa: F401 (fleet adds to stations)
from ringless_server.cli.options import command_group, remember_study
from ringless_shared.errors import run_command

app = command_group("Tell individual wild birds apart.")
app.callback()(remember_study)
for part in (studies, stations, data, exports, bundles, models, sound, safekeeping):
    app.add_typer(part.app)


def main() -> None:
    # Imports make many objects and no garbage, and looking for it there, and again at exit, is a fifth of `status`.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Looking for them reads every installed package.
    run_command(app, "server")
