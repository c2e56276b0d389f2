"""What a user says about a logger's clock: its zone, and by how much it was wrong."""

import re
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order, read_dates
from ringless_shared.io.tables import is_number, read_number

_LONGEST_CORRECTION = 200 * 366 * 86_400


@dataclass(frozen=True)
class ClockCorrection:
    """`seconds` are added to what the clock showed. The result is in `zone`, where the correction fixes one."""

    seconds: float
    zone: tzinfo | None = None


def read_offset(text: str) -> tzinfo:
    """Such as +01:00, -8, UTC or Europe/Berlin."""
    if match := re.fullmatch(r"(?i)(?:UTC|GMT|Z)?(?:([+-]?)([01]?\d)(?::?([0-5]\d))?)?", text.strip()):
        shift = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-shift if match[1] == "-" else shift)
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise RinglessError(f"{text!r} is neither an offset such as +01:00 nor a zone such as Europe/Berlin") from None


def read_correction(text: str, zone: tzinfo, order: Order | None) -> ClockCorrection:
    """Seconds to add, or SHOWN=TRUE: what the clock showed at a moment whose true time is known, in `zone`."""
    if is_number(text):
        correction = ClockCorrection(read_number(text, "--clock-offset"))
    elif text.count("=") == 1:
        texts = [part.strip() for part in text.split("=")]
        moments = read_dates(dict.fromkeys(texts, "--clock-offset"), order, unset_clocks=True)
        shown, true = (moments[part] for part in texts)
        offset = (true if true.tzinfo else true.replace(tzinfo=zone)).utcoffset() or timedelta()
        seconds = (true.replace(tzinfo=None) - shown.replace(tzinfo=None)).total_seconds()
        correction = ClockCorrection(seconds, timezone(offset))
    else:
        raise RinglessError('--clock-offset is seconds, or SHOWN=TRUE as in "2000-01-03 10:00=2025-05-03 14:10"')
    if abs(correction.seconds) > _LONGEST_CORRECTION:
        raise RinglessError("--clock-offset may be 200 years at most")
    return correction
