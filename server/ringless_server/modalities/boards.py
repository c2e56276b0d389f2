"""What a group's stations can run. The `pretrained` recipe's picture must take the slowest of them under 2 s."""

from ringless_server.db.schema import EVERYONE
from ringless_server.fleet.roster import Station, stations_of
from ringless_server.study.folder import Study

SIZES = 168, 224, 252, 336
"""Multiples of the backbone's 14-pixel patches. They take 3.4, 6.1, 7.9 and 15.4 billion multiplications."""

_USUAL = 224
_LARGEST_BY_BOARD = {
    "Raspberry Pi 5": 336,
    "Raspberry Pi Compute Module 5": 336,
    "Raspberry Pi 4": 252,
    "Raspberry Pi Compute Module 4": 252,
    "Raspberry Pi": 168,
}
"""By the start of the board's name. These are estimates from each processor's speed, and were not timed on a Pi."""


def _largest_for(station: Station) -> int:
    """A station that has not named its board may be the slowest. One that is no Pi is taken for a computer."""
    board = station.heartbeat.versions.get("board") if station.heartbeat else None
    if board is None:
        return SIZES[0]
    return next((size for start, size in _LARGEST_BY_BOARD.items() if board.startswith(start)), SIZES[-1])


def _stations_in(study: Study, group: str) -> list[Station]:
    with study.store.connect() as connection:
        stations = stations_of(connection)
    return [station for station in stations if group in (EVERYONE, station.group) and not station.revoked]


def largest_size(study: Study, group: str) -> int:
    return min(map(_largest_for, _stations_in(study, group)), default=SIZES[-1])


def before_format_3(study: Study, group: str) -> list[str]:
    """The stations that would refuse a bundle of format 3. Those that know it also name their board."""
    stations = _stations_in(study, group)
    return [station.name for station in stations if station.heartbeat and "board" not in station.heartbeat.versions]


def input_size(crop_side: float, largest: int) -> int:
    """Enlarging a small crop helps up to the backbone's usual size. Beyond that it takes a crop with more detail."""
    return min(largest, max(size for size in SIZES if size <= max(_USUAL, 1.1 * crop_side)))
