"""Between the study's local days and UTC seconds."""

from datetime import date, datetime, time, tzinfo

DAY_SECONDS = 86_400


def midnight(zone: tzinfo, day: date, days_later: int = 0) -> float:
    later = day.toordinal() + days_later
    return datetime.combine(date.fromordinal(min(later, date.max.toordinal())), time(), zone).timestamp()


def span_of(zone: tzinfo, first: date | None, last: date | None) -> tuple[float | None, float | None]:
    """From the start of the first day to the end of the last. The year 9999 stands for no end."""
    start = None if first is None or first == date.min else midnight(zone, first)
    return start, None if last is None or last.year == date.max.year else midnight(zone, last, 1)
