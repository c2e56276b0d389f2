"""Whose tag is on the perch now."""

from ringless_shared.records import TAG_PRESENCE_SECONDS, Read, Stamp


def present_tag(read: Read | None, now: Stamp) -> str | None:
    if read and read.stamp.boot == now.boot and now.monotonic - read.stamp.monotonic <= TAG_PRESENCE_SECONDS:
        return read.tag
    return None
