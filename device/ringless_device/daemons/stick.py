"""Trading with a USB stick: receipts and orders come off it, and whatever the server lacks goes onto it."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ringless_device.daemons.health import heartbeat, parts
from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.journal import BY_VALUE, Journal
from ringless_device.updates.settings_changes import Changes
from ringless_device.updates.updater import Updater
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.io.media_names import path_on_card
from ringless_shared.protocol import bundle, stick
from ringless_shared.protocol.orders import Resend, RunBundle, read_order
from ringless_shared.protocol.signed import read_signed
from ringless_shared.protocol.transfer import Chunk
from ringless_shared.records import Picture, Sound
from ringless_shared.settings.station import StationSettings

_PIECE_BYTES = 1 << 20
_LEFT_FREE = 5_000_000
"""For the server's answers, besides their share for each record."""


def _take_answers(settings: StationSettings, journal: Journal, folder: Path) -> Iterator[str]:
    """The stick may hold the last copy of a file, so it is cleared only once the server has been through it."""
    if not (folder / stick.ANSWERS).exists():
        return
    files = 0
    with (folder / stick.ANSWERS).open("rb") as lines:
        for line in lines:
            answer = read_signed(stick.Answer, line, settings.public_key)
            if answer.station != settings.name:
                raise RinglessError(f"the receipts in {folder} are for station {answer.station}")
            journal.set_received(answer.records)
            journal.set_delivered(answer.files)
            journal.send_recordings(answer.wanted)
            files += len(answer.files)
    # A file that was not confirmed is damaged on the stick, and is copied afresh.
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == stick.ANSWERS):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    yield f"The server has confirmed {files} files."


def _take_bundle(settings: StationSettings, journal: Journal, line: bytes, bundles: Path) -> Iterator[str]:
    manifest = bundle.read_manifest(read_order(RunBundle, line, settings).offer, settings.public_key)
    before, updater = journal.note("received"), Updater(journal, settings)
    held = {file.key: file.size for file in updater.ordered(line)}
    for name, file in manifest.files.items():
        if held.get(file.sha256, file.size) < file.size:
            with (bundles / manifest.name / name).open("rb") as source:
                for offset in range(0, file.size, _PIECE_BYTES):
                    updater.chunk(Chunk(file.sha256, offset, source.read(_PIECE_BYTES)))
    if held and journal.note("received") != manifest.name:
        raise RinglessError(f"bundle {manifest.name} is damaged")
    if held and before != manifest.name:
        yield f"Took bundle {manifest.name}."


def _take_orders(changes: Changes, journal: Journal, study: Path) -> Iterator[str]:
    settings = changes.settings()
    orders = {file.suffix: file for file in (study / stick.ORDERS).glob(f"{settings.name}.*")}
    if ".resend" in orders:
        journal.send_all_again(read_order(Resend, orders[".resend"].read_bytes(), settings).serial)
    if ".settings" in orders:
        changes.take(orders[".settings"].read_bytes(), parts(journal))
    if ".bundle" in orders:
        yield from _take_bundle(settings, journal, orders[".bundle"].read_bytes(), study / stick.BUNDLES)


def _give(journal: Journal, folder: Path) -> Iterator[str]:
    """The records go first, and then the files by value for as long as there is space."""
    waiting: dict[str, list[tuple[str, int]]] = {sort: [] for sort in reversed(BY_VALUE)}
    records = copied = left = 0
    with durable.drafting(folder / stick.RECORDS.replace("*", uuid.uuid4().hex[:8])) as lines:
        for record, with_file in journal.undelivered():
            records += bool(lines.write(f"{record.model_dump_json()}\n".encode()))
            if with_file and isinstance(record, Picture | Sound):
                sort = record.trigger if isinstance(record, Picture) else record.purpose
                waiting[sort].append((path_on_card(record), record.size))
    for name, size in (file for files in waiting.values() for file in files):
        if (folder / name).exists() and (folder / name).stat().st_size == size:
            copied += 1
        elif shutil.disk_usage(folder).free < size + _LEFT_FREE + 80 * records:
            left += 1
        else:
            inside(folder, name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # It was dropped to free space meanwhile.
                shutil.copyfile(journal.folder / name, folder / name)
                copied += 1
    yield f"The stick holds {records} records and {copied} files."
    if left:
        yield f"It is full, and {left} files wait for the next visit."


def trade(changes: Changes, journal: Journal, root: Path) -> list[str]:
    """Returns what it did, which is also left on the stick for a person to read."""
    if not root.is_dir():
        raise RinglessError(f"{root} is not a folder")
    settings = changes.settings()
    study = stick.study_folder(root, settings.public_key)
    folder, said = inside(root, Path(study.name, settings.name)), list[str]()
    for taking in (_take_answers(settings, journal, folder), _take_orders(changes, journal, study)):
        try:
            said += taking
        except (RinglessError, FileNotFoundError) as error:
            said.append(f"Passed over a file on the stick: {error}")
    # Answers that were not acted on must not later clear files that they know nothing of.
    (folder / stick.ANSWERS).unlink(missing_ok=True)
    beat, utc = heartbeat(journal), SystemClock(journal.folder).now().utc
    visited = stick.Visited(name=settings.name, public_key=settings.public_key, utc=utc, heartbeat=beat)
    durable.write(folder / stick.STATION, visited.model_dump_json().encode())
    said += _give(journal, folder)
    durable.write(study / f"{settings.name}.txt", "\r\n".join([*said, *beat.describe(), ""]).encode())
    return said
