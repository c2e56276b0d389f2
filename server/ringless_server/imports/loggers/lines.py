"""Reads from a log that has no header."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ringless_server.imports.loggers.formats import Block, LineFormat

_SAMPLED = 2000


def split_lines(text: str) -> pa.Array:
    """Those that say something. A feeder logger's first line is only its name."""
    lines = pc.split_pattern(pa.array([text]), "\n").values
    lines = lines.filter(pc.match_substring_regex(lines, r"\w"))
    return lines.filter(pc.invert(pc.match_substring_regex(lines, r"(?i)^\W*\w+DATA\W*$")))


def likeliest_format(lines: pa.Array, formats: Sequence[LineFormat]) -> LineFormat | None:
    for tried in (lines[:: 1 + len(lines) // _SAMPLED], lines):
        counts = [pc.sum(pc.match_substring_regex(tried, layout.pattern)).as_py() or 0 for layout in formats]
        if any(counts):
            return formats[counts.index(max(counts))]
    return None


def read_lines(lines: pa.Array, layout: LineFormat) -> tuple[Block, pa.Array]:
    """The reads, and the other lines."""
    parts = pc.extract_regex(lines, layout.pattern)
    others, parts = lines.filter(pc.is_null(parts)), parts.drop_null()
    return Block({part.name: parts.field(part.name) for part in parts.type}), others


def further_values(lines: pa.Array, layout: LineFormat) -> list[str]:
    """What stands after the read, if most lines have something there. It may be a column that tells feeders apart."""
    sample = lines[:: 1 + len(lines) // _SAMPLED]
    rests = pc.extract_regex(sample, layout.pattern + "(?P<rest>.*)").drop_null().field("rest")
    values = [value for rest in rests.to_pylist() if (value := rest.strip(' \t",;|'))]
    return sorted(set(values)) if 2 * len(values) > len(rests) else []
