"""Keeping the card from filling, and saying how long it will last."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial

from ringless_device.storage.journal import BY_VALUE, NEW, RECORD_BYTES, SCANNED, TO_SCAN_AGAIN, Journal
from ringless_shared.frozen import Frozen
from ringless_shared.records import Picture, Sound
from ringless_shared.settings.station import StationSettings

DAY = 86_400
_LAST_BYTES, _SPARE_BYTES = 20_000_000, 1_000_000
_SECONDS_AT_ONCE = 5
_MEMORY_DAYS = 7

_NAMES = {
    "empty": "frames of the empty feeder",
    "background": "background sounds",
    "event": "loud events",
    "motion": "untagged pictures",
    "sensor": "untagged pictures",
    "recording": "recordings that were to be sent",
    "timer": "enclosure pictures",
    "tag": "tagged pictures",
    "call": "calls' sounds",
}

Files = Callable[[int], list[Picture | Sound] | list[Sound]]


def _order(journal: Journal) -> Iterator[tuple[Files, float, str | None]]:
    """What goes, under which share of the reserve, and what it is counted as."""
    yield journal.delivered_files, 1, None
    yield partial(journal.kept_recordings, SCANNED), 1, "scanned recordings"
    for sort in BY_VALUE:
        if sort == "recording":
            yield partial(journal.kept_recordings, TO_SCAN_AGAIN), 0.5, "unscanned recordings"
            yield partial(journal.kept_recordings, NEW), 0.5, "unscanned recordings"
        yield partial(journal.unconfirmed_files, sort), 0.5, _NAMES[sort]


def _free(journal: Journal) -> int:
    return shutil.disk_usage(journal.folder).free


def _capped(journal: Journal, reserve: float) -> float:
    """A reserve meant for a larger card must not empty this one."""
    return min(reserve, shutil.disk_usage(journal.folder).total / 4)


def free_space(journal: Journal, reserve: float) -> list[str]:
    """Returns the ids of the files that it deleted. A long job is left for the next call to go on with."""
    reserve, deleted, deadline = _capped(journal, reserve), list[str](), time.monotonic() + _SECONDS_AT_ONCE
    if _free(journal) >= reserve:
        return deleted
    if journal.spare_bytes() < _SPARE_BYTES and journal.last_number() > int(journal.note("forget_after") or 0):
        journal.forget_received(20_000)
        journal.set_notes(forget_after=str(journal.last_number() + 1000))  # Searching means reading every record.
    for files, share, what in _order(journal):
        while _free(journal) < share * reserve and (records := files(5)):
            for record in records:
                journal.path_of(record).unlink(missing_ok=True)
            journal.set_file((record.id for record in records), "deleted")
            deleted += [record.id for record in records]
            if what:
                journal.count_dropped(f"{what} deleted to make room", len(records))
            if time.monotonic() > deadline:
                return deleted
    for kind in ("identification", "visit", "read"):
        while _free(journal) < min(_LAST_BYTES, reserve / 8) and journal.spare_bytes() < _SPARE_BYTES:
            if journal.forget_received(1000):
                continue
            if not (count := journal.forget_unsent(kind, 200)):
                break
            journal.count_dropped(f"{kind}s deleted to make room", count)
    return deleted


class Growth(Frozen):
    """Bytes collected in so many seconds of running, with older ones fading, up to a record's number."""

    number: int
    size: float = 0
    seconds: float = 0


def _growth(journal: Journal) -> Growth:
    note = journal.note("growth")
    return Growth.model_validate_json(note) if note else Growth(number=journal.last_number())


def note_growth(journal: Journal, seconds: float) -> None:
    """`seconds` have passed since the last call."""
    old, last, kept = _growth(journal), journal.last_number(), math.exp(-seconds / (_MEMORY_DAYS * DAY))
    size = kept * old.size + journal.bytes_between(old.number, last)
    journal.set_notes(growth=Growth(number=last, size=size, seconds=kept * old.seconds + seconds).model_dump_json())


def _usual_day(settings: StationSettings, journal: Journal) -> float:
    """A guess for a new station: a busy feeder, or twelve hours of an enclosure or of sound."""
    view, microphone = settings.camera, settings.microphone
    pictures = DAY / 2 / view.interval if "enclosure" in settings.roles else 1000 if "camera" in settings.daemons else 0
    picture = view.width * view.height * view.region[2] * view.region[3] / 5 + 8 * RECORD_BYTES
    whole_nights = microphone.send_nights or journal.note("detector") is None
    sound = microphone.rate * DAY / 2 * (1.2 if whole_nights else 0.1) if "listening" in settings.roles else 0
    return pictures * picture + sound


def days_left(settings: StationSettings, journal: Journal) -> float:
    """Until something unconfirmed must be dropped, if nothing more is delivered."""
    growth = _growth(journal)
    a_day = (growth.size + _usual_day(settings, journal)) / (growth.seconds / DAY + 1)
    space = _free(journal) + journal.expendable_bytes() - _capped(journal, settings.reserve_mb * 10**6) / 2
    return max(0, space / a_day)
