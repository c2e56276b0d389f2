"""Building a table of what a user's files hold."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import walk


@dataclass(frozen=True)
class Reader:
    """For files with these suffixes. `check` fails if the bundle lacks a model that they need."""

    suffixes: Collection[str]
    columns: tuple[str, ...]
    rows_of: Callable[[Path], Sequence[NamedTuple]]
    check: Callable[[], object]


class Table(NamedTuple):
    """`rows` are worked out as they are read. `files` is how many files will have been tried by then."""

    header: list[str]
    rows: Iterator[tuple[object, ...]]
    files: int


def each_file[Source, Item](
    files: Iterable[Source], count: int, read: Callable[[Source], list[Item]], skipped: list[str]
) -> Iterator[Item]:
    """In order. Why a file could not be read is added to `skipped`, and it is an error if none could."""
    for _, items in successes(read, progress(files, "Reading files", count), skipped):
        yield from items
    if len(skipped) == count:
        raise RinglessError(skipped[0])


def tabulate(paths: list[Path], readers: list[Reader], skipped: list[str]) -> Table:
    """Why a file could not be read is added to `skipped` on the way.

    Files that the bundle has no model for are passed over, unless there are no others.
    """

    def reader_of(file: Path) -> Reader:
        return next((reader for reader in readers if file.suffix.lower() in reader.suffixes), readers[0])

    suffixes = {suffix for reader in readers for suffix in reader.suffixes}
    # The folders are walked twice, so that no list of their files is held.
    counts = Counter(reader_of(file).columns for file in walk(paths, suffixes))
    if not counts:
        raise RinglessError(f"there are no pictures, videos or sound in {', '.join(map(str, paths))}")
    able, problems = [], []
    for reader in readers:
        try:
            if counts[reader.columns]:
                reader.check()
                able.append(reader)
        except RinglessError as error:
            problems.append(error)
    if not able:
        raise problems[0]
    files = (file for file in walk(paths, suffixes) if reader_of(file) in able)
    count = sum(counts[reader.columns] for reader in able)
    header = list(dict.fromkeys(column for reader in able for column in reader.columns))

    def rows_of(file: Path) -> list[tuple[object, ...]]:
        return [tuple(map(row._asdict().get, header)) for row in reader_of(file).rows_of(file)]

    return Table(header, each_file(files, count, rows_of, skipped), count)
