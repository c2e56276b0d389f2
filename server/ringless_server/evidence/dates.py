"""Between the study's local days and UTC seconds."""

from datetime import date, datetime, time, timedelta, tzinfo

from ringless_shared.errors import RinglessError

DAY_SECONDS = 86_400


def midnight(zone: tzinfo, day: date, days_later: int = 0) -> float:
    if not 1900 <= day.year <= 9000:
        raise RinglessError(f"{day} is not a date on which a study could run")
    return datetime.combine(day + timedelta(days_later), time(), zone).timestamp()


def span_of(zone: tzinfo, first: date | None, last: date | None) -> tuple[float | None, float | None]:
    """From the start of the first day to the end of the last. The year 9999 stands for no end."""
    start = None if first is None or first == date.min else midnight(zone, first)
    return start, None if last is None or last.year == date.max.year else midnight(zone, last, 1)
