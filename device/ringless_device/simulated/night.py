"""Playing sound files to the real daemons."""

import tempfile
from pathlib import Path

from ringless_device.simulated.daemons import Daemons
from ringless_device.simulated.tape import load_tape
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import hold
from ringless_shared.errors import RinglessError
from ringless_shared.settings.files import load
from ringless_shared.settings.station import StationSettings


def replay_night(files: list[Path], settings_file: Path, data: Path, await_bundle: bool, deliver: bool) -> int:
    """Returns how many recordings there were."""
    settings, journal = load(StationSettings, settings_file), Journal(data)
    if "listening" not in settings.roles:
        raise RinglessError(f"the station in {settings_file} does not listen. Add it with --role listening.")
    before = journal.counts().get("recording", 0)
    with hold(data, "replay"), tempfile.TemporaryDirectory(prefix="ringless-tape-") as folder:
        load_tape(Path(folder), files, settings.longitude or 0)
        with Daemons(settings_file, journal, Path(folder), ["recogniser", "sync"]) as daemons:
            if await_bundle:
                daemons.wait(lambda: journal.note("listening_with") is not None, "for a bundle")
            daemons.run_to_end("recorder")
            daemons.await_empty(journal.unscanned, "for the recogniser daemon")
            if deliver:
                daemons.await_delivery()
    if (recordings := journal.counts().get("recording", 0) - before) == 0:
        raise RinglessError(
            f"nothing was recorded: the files are silent, or outside the {settings.microphone.schedule} schedule"
        )
    return recordings
