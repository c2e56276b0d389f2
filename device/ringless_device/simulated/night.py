"""Playing sound files to the real daemons."""

import tempfile
from pathlib import Path

from ringless_device.journal import Journal
from ringless_device.simulated.daemons import Daemons, alone_on
from ringless_device.simulated.tape import load_tape
from ringless_shared.errors import RinglessError
from ringless_shared.settings import StationSettings, load


def replay_night(files: list[Path], settings_file: Path, data: Path, await_bundle: bool, deliver: bool) -> int:
    """Returns how many recordings were made."""
    microphone, journal = load(StationSettings, settings_file).microphone, Journal(data)
    if microphone is None:
        raise RinglessError(f"{settings_file} has no microphone. Add the station with --microphone.")
    before = journal.counts().get("recording", 0)
    with alone_on(data), tempfile.TemporaryDirectory(prefix="ringless-tape-") as folder:
        load_tape(Path(folder), files, microphone.longitude or 0)
        with Daemons(settings_file, journal, Path(folder), ["recogniser", "listener", "sync"]) as daemons:
            if await_bundle:
                daemons.wait(lambda: journal.note("listening_with") is not None, "for a bundle")
            daemons.run_to_end("recorder")
            daemons.await_empty(journal.unscanned, "for the listener daemon")
            if deliver:
                daemons.await_delivery()
    if (made := journal.counts().get("recording", 0) - before) == 0:
        raise RinglessError(
            f"nothing was recorded: the files are silent, or outside the {microphone.schedule} schedule"
        )
    return made
