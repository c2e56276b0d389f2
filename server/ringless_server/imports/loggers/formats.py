"""What a logger's format has to state. Arrow does the work on each line, so a million take about a second."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ringless_shared.io.dates import Order
from ringless_shared.io.tables import Aliases

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_PARTS = {
    " ": r'["\s,;|]+',
    "WHEN": rf'(?P<date>\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}})["\s,;|T]+(?P<clock>{CLOCK})',
    "SPAN": r"(?P<duration>\d+:\d\d:\d\d(?:\.\d+)?)",
    "CODE": r"\*?(?P<tag>[\w.+]{2,})",
}


@dataclass
class Block:
    """Some of a log's reads. `columns` has `tag`, `date` and `clock`, and whichever others the format gives.

    `left_out` counts the log's other lines by the reason, in words that follow a number.
    """

    columns: dict[str, pa.Array]
    left_out: Counter[str] = field(default_factory=Counter)

    def drop(self, which: pa.Array, why: str | None) -> None:
        """`why` is None for lines that hold nothing, such as a repeated header."""
        if count := pc.sum(which).as_py():
            self.columns = {name: column.filter(pc.invert(which)) for name, column in self.columns.items()}
            if why:
                self.left_out[why] += count

    def drop_matching(self, column: str, pattern: str, why: str) -> None:
        if column in self.columns:
            self.drop(pc.match_substring_regex(self.columns[column], pattern), why)

    def rewrite(self, column: str, pattern: str, replacement: str) -> None:
        self.columns[column] = pc.replace_substring_regex(self.columns[column], pattern, replacement)


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    """`tidy` drops what is not a bird's read, and rewrites what is odd. `order` is given where the maker fixes it.

    `in_order` says that the reads stand in the order in which they happened.
    """

    name: str
    tidy: Callable[[Block], None] = lambda block: None
    order: Order | None = None
    in_order: bool = True


@dataclass(frozen=True, kw_only=True)
class LineFormat(LogFormat):
    """A read is a line that starts as `line` does.

    That is a regular expression whose named groups are the columns. In it a space stands for any separator, WHEN for
    a date and time, SPAN for a duration and CODE for a tag. `complete` says that the maker writes nothing after it.
    """

    line: str
    complete: bool = False

    @property
    def pattern(self) -> str:
        line = re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], self.line)
        return rf'(?i)^["\s]*{line}(?:["\s,;|]|$)'


@dataclass(frozen=True, kw_only=True)
class TableFormat(LogFormat):
    """A table with a header. It always has the headings `marks`. `columns` adds to those of any table of reads."""

    columns: Aliases = field(default_factory=dict)
    marks: tuple[str, ...] = ()
