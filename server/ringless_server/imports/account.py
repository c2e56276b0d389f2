"""What an import did with everything that it was given."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import PICTURES, SOUNDS, VIDEOS

_NAMES_SHOWN = 30
_EXAMPLES = 3
_KINDS_OF_FILE = {"picture": PICTURES, "video": VIDEOS, "sound file": SOUNDS}


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


def some_of(names: Collection[str]) -> str:
    shown = ", ".join(sorted(names)[:_NAMES_SHOWN])
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"


@dataclass
class OtherFiles:
    """Files of one kind that the import does not read."""

    count: int = 0
    examples: list[Path] = field(default_factory=list)


@dataclass
class Account:
    """`things` is what `added` and `already` count, such as reads."""

    things: str
    dry_run: bool = False
    added: int = 0
    already: int = 0
    files_used: int = 0

    skipped: list[str] = field(default_factory=list)
    """For each file of the right kind that could not be used, its path and why."""

    other_files: dict[str, OtherFiles] = field(default_factory=lambda: defaultdict(OtherFiles))
    rows_left_out: list[str] = field(default_factory=list)
    unused_columns: set[str] = field(default_factory=set)
    new_birds: list[str] = field(default_factory=list)
    new_stations: list[str] = field(default_factory=list)

    time_sources: Counter[str] = field(default_factory=Counter)
    """How many times came from each source, in words that follow "from"."""

    notes: list[str] = field(default_factory=list)

    change: int | None = None
    """The number that `undo` takes, if anything was stored."""

    failure: str | None = None
    """Why the command fails, although it may have stored some of what it was given."""

    def count(self, new: bool) -> None:
        self.added += new
        self.already += not new

    def count_file(self, new: bool) -> None:
        self.count(new)
        self.files_used += 1

    def pass_over(self, path: Path) -> None:
        """For a file or folder that lies among those to import, and is of another kind."""
        suffix = path.suffix.lower()
        if path.name.startswith("."):
            kind = "hidden file"
        elif path.is_dir():
            kind = "system or study folder"
        else:
            by_suffix = f"{suffix} file" if suffix else "other file"
            kind = next((kind for kind, suffixes in _KINDS_OF_FILE.items() if suffix in suffixes), by_suffix)
        others = self.other_files[kind]
        others.count += 1
        if others.count <= _EXAMPLES:
            others.examples.append(path)

    def nothing_in(self, paths: Iterable[Path], what: str) -> RinglessError:
        kinds = [counted(others.count, kind) for kind, others in sorted(self.other_files.items())]
        besides = f", only {some_of(kinds)}" if kinds else ""
        return RinglessError(f"there are no {what} in {', '.join(map(str, paths))}{besides}")

    def left_out(self) -> Iterator[str]:
        yield from (f"Skipped: {reason}" for reason in self.skipped)
        yield from (f"Left out: {reason}" for reason in self.rows_left_out)
        for kind, others in sorted(self.other_files.items()):
            examples = ", ".join(map(str, others.examples)) + (", …" if others.count > _EXAMPLES else "")
            yield f"Left out: {counted(others.count, kind)}, which this import does not read ({examples})"

    def summary(self) -> Iterator[str]:
        if self.dry_run:
            yield f"Would import {self.added} {self.things}; {self.already} are there already."
        else:
            yield f"Imported {self.added} {self.things}; {self.already} were there already."
        yield from self.notes
        others = sum(others.count for others in self.other_files.values())
        yield f"Files: {self.files_used} used, {len(self.skipped)} skipped, {others} of other kinds left out."
        if self.unused_columns:
            yield f"Columns not used: {', '.join(sorted(self.unused_columns))}."
        if self.new_birds:
            yield f"New birds: {some_of(self.new_birds)}."
        if self.new_stations:
            yield f"New stations: {some_of(self.new_stations)}."
        if sources := [f"{count} from {source}" for source, count in self.time_sources.most_common() if count]:
            yield f"Times: {'; '.join(sources)}."
        if self.dry_run:
            yield "This was a dry run, and nothing has been stored."
        elif self.change is not None:
            yield f"`ringless undo {self.change}` takes this import back."
