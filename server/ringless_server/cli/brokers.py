"""Commands for a broker that runs apart from `ringless serve`."""

import logging

from ringless_server.cli import panels
from ringless_server.cli.options import StudyFolder, command_group, open_study

app = command_group()


@app.command(rich_help_panel=panels.SERVER)
def broker(study: StudyFolder = None) -> None:
    """Run only the embedded broker, beside `ringless serve --no-broker`."""
    import asyncio

    from ringless_server.serve import serve_broker

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(serve_broker(open_study(study)))


@app.command(rich_help_panel=panels.SERVER)
def mosquitto(study: StudyFolder = None) -> None:
    """Write Mosquitto's configuration, access rules and passwords, and keep them up to date from then on."""
    from ringless_server.fleet.mosquitto import folder_of, write_files

    for name in write_files(opened := open_study(study)):
        print(f"Left out {name}, whose settings file is gone. `ringless station renew {name}` gives it a new password.")
    print(f"Run `mosquitto -c {folder_of(opened) / 'mosquitto.conf'}` beside `ringless serve --no-broker`.")
