"""Biomark's stationary and handheld readers."""

from ringless_server.imports.loggers.formats import Block, LineFormat


def _drop_test_tags(block: Block) -> None:
    """Their country code is 999, or 3E7 in hexadecimal."""
    block.drop_matching("tag", r"(?i)^(3E7[._]?\w{10}|999[._]?\d{12})$", "reads are of the reader's own test tags")


FORMATS = [
    LineFormat(name="Biomark", line=r"\*?TAG: (?P<station>\w+) (?:(?P<reader>\w\w) )?WHEN CODE", tidy=_drop_test_tags),
    LineFormat(name="Biomark, handheld", line=r"WHEN (?P<station>\w+) TAG CODE", tidy=_drop_test_tags),
]
