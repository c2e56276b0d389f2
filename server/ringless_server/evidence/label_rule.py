"""When a tag is a label: one tag read on both sides of the exposure, and exactly one bird, on the perch.

Each check gives the reason against a picture, or None.
"""

from collections.abc import Sequence

from ringless_shared.records import TAG_PRESENCE_SECONDS, Box, Region

NO_BIRD = "no bird was found"
CROWD = "more than one bird"
OFF_PERCH = "the bird was not on the perch"
TWO_TAGS = "two tags were read"
ONE_SIDE = "the tag was not read on both sides of the exposure"


def against_tag(tag: str, exposure: float, reads: Sequence[tuple[float, str]]) -> str | None:
    """`reads` are the times and tags from the same station and boot."""
    near = [(time - exposure, other) for time, other in reads if abs(time - exposure) <= TAG_PRESENCE_SECONDS]
    if any(other != tag for _, other in near):
        return TWO_TAGS
    if not (any(after <= 0 for after, _ in near) and any(after > 0 for after, _ in near)):
        return ONE_SIDE
    return None


def against_birds(sure: Sequence[Box], doubtful: int, size: tuple[int, int], perch: Region) -> str | None:
    if not sure:
        return NO_BIRD
    if len(sure) + doubtful > 1:
        return CROWD
    left, top, right, bottom = (value / side for value, side in zip(sure[0], size * 2, strict=True))
    x, y, width, height = perch
    return None if left < x + width and right > x and top < y + height and bottom > y else OFF_PERCH
