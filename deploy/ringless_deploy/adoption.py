"""Taking a station's settings from the boot partition, which any laptop can read and write."""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings

PROBLEM = "PROBLEM.txt"
KEPT = "(kept by the station)"

_SECRET_TABLES = ("broker", "wifi")
_HEADING = "# The station has taken these settings. To change them, edit this file and start it again.\n\n"


def candidates(boot: Path) -> list[Path]:
    """Notepad may add .txt, macOS leaves hidden twins, and custom.toml is Raspberry Pi Imager's."""
    named = (file for file in sorted(boot.iterdir()) if re.fullmatch(r"[^.].*\.toml(\.txt)?", file.name.lower()))
    return [file for file in named if file.is_file() and file.name.lower() != "custom.toml"]


def for_a_card(values: dict[str, Any], place: object) -> StationSettings:
    found = settings.checked(StationSettings, values, place)
    if found.points_at_itself:
        raise RinglessError(
            f"{place}: hosts under [broker] has an address such as 127.0.0.1, which on a station is the station "
            "itself. List only addresses that the server has on the network."
        )
    return found


def _with_secrets(values: dict[str, Any], stored: StationSettings | None, name: str) -> dict[str, Any]:
    for table in _SECRET_TABLES:
        if isinstance(given := values.get(table), dict) and given.get("password") == KEPT:
            if (old := getattr(stored, table, None)) is None:
                raise RinglessError(f"{name} lacks the password under [{table}]. Copy the file from the server again.")
            values = values | {table: given | {"password": old.password}}
    return values


def _read(boot: Path, stored: StationSettings | None) -> tuple[Path, StationSettings] | None:
    files = candidates(boot)
    if len(files) > 1:
        raise RinglessError(f"there are several settings files: {', '.join(file.name for file in files)}. Keep one.")
    if not files and stored is None:
        raise RinglessError("there is no settings file. Copy the one from `ringless station add` onto this drive.")
    if not files:
        return None
    found = for_a_card(_with_secrets(settings.read_toml(files[0]), stored, files[0].name), files[0].name)
    if stored and (found.name, found.public_key) != (stored.name, stored.public_key):
        raise RinglessError(
            f"this card holds the data of station {stored.name}, which would be taken for {found.name}'s. "
            "Import that data and flash the card afresh."
        )
    return files[0], found


def _remove_secrets(file: Path, writable: Callable[[], AbstractContextManager[object]]) -> None:
    values = settings.read_toml(file)
    exposed = [table for table in _SECRET_TABLES if values.get(table, {}).get("password", KEPT) != KEPT]
    if exposed:
        values |= {table: values[table] | {"password": KEPT} for table in exposed}
        text = (_HEADING + settings.as_text(values)).encode()
        # Written over in place, since a deleted file's text stays on the card.
        with writable(), file.open("r+b") as out:
            out.write(text.ljust(file.stat().st_size, b"\n"))
            durable.flush(out)
            os.ftruncate(out.fileno(), len(text))


def adopt(
    boot: Path, target: Path, writable: Callable[[], AbstractContextManager[object]]
) -> tuple[StationSettings | None, str | None]:
    """The settings now in force, and what is wrong with the file, which is also written beside it.

    The boot partition is written only when something has changed, because FAT does not survive a power cut well.
    """
    stored, problem = None, None
    with suppress(RinglessError):
        stored = settings.load(StationSettings, target)
    try:
        if read := _read(boot, stored):
            if read[1] != stored:
                settings.save(stored := read[1], target)
            _remove_secrets(read[0], writable)
    except RinglessError as error:
        problem = str(error).replace(f"{boot}/", "")
    outcome = "It goes on with its earlier settings." if stored else "It is not collecting."
    text = f"The station could not use its settings. {outcome}\r\n\r\n{problem}\r\n".encode() if problem else None
    if text != ((boot / PROBLEM).read_bytes() if (boot / PROBLEM).exists() else None):
        with writable():
            (boot / PROBLEM).write_bytes(text) if text else (boot / PROBLEM).unlink()
    return stored, problem
