"""`ringless import reads`."""

import tempfile
from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path

import numpy as np
from sqlalchemy import select

from ringless_server.curation.imported import replace_reads
from ringless_server.db import schema
from ringless_server.evidence.names import Names, folded
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.birds import known_tags, repair_notes
from ringless_server.imports.known_names import station_named, station_spellings
from ringless_server.imports.loggers.log_file import LOGS, NoReads
from ringless_server.imports.loggers.table import COLUMNS
from ringless_server.imports.reads.clock_options import ClockCorrection
from ringless_server.imports.reads.earlier_imports import EarlierImport, earlier_imports
from ringless_server.imports.reads.parsed_log import ParsedLog
from ringless_server.imports.reads.read_ids import read_ids
from ringless_server.imports.reads.station_names import StationFrom, StationNames
from ringless_server.imports.reads.storing import ReadCounts, store_log
from ringless_server.imports.reads.table_facts import take_particulars, take_positions
from ringless_server.imports.run import DEFAULTS, ImportOptions, ImportRun, importing
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import walk
from ringless_shared.io.media_lists import is_blank
from ringless_shared.io.tables import check_named_columns

_GIVEN, _COLUMN, _HEADER = "the command", "the reads' own lines", "the file's first lines"


class _ReadsImport:
    def __init__(self, run: ImportRun, files: list[Path], station: str | None, source: StationFrom | None) -> None:
        self._run, self._given, self._source = run, station, source
        self._spellings, self._names = station_spellings(run.connection), Names(run.connection)
        self._station_names = StationNames(files, self._spellings, source)
        self._stated: set[str] = set()
        """The stations that this import's files have named themselves."""

        self.known_tags, self.counts = known_tags(self._names), ReadCounts()
        self._tags, self._formats, self._stations = set[str](), set[str](), set[str]()
        self._repaired, self._station_sources = dict[str, str](), set[str]()
        self._first_reads: dict[str, float] = {}
        self._find_first_reads(self._spellings.values())

    def _find_first_reads(self, stations: Iterable[str]) -> None:
        reads = schema.reads.c
        first = select(reads.utc).where(reads.synchronised).order_by(reads.utc).limit(1)
        for station in stations:
            if (utc := self._run.connection.scalar(first.where(reads.station == station))) is not None:
                self._first_reads[station] = utc

    @property
    def study_start(self) -> float:
        return min(self._first_reads.values(), default=0)

    def _name_stations(self, log: ParsedLog, spellings: dict[str, str]) -> dict[str, str]:
        """Returns where each station's name came from."""
        if len(log.file.further_values) > 1 and not self._given:
            raise RinglessError(
                f"{log.path} has more after each time, such as {some_of(sorted(log.file.further_values)[:3])}. If that "
                "says which feeder, name the columns, as in --column tag=1 --column time=2 --column station=3. "
                "If the reads are all from one, give --station."
            )
        named = not all(map(is_blank, log.stations))
        sources = {}
        for place, text in enumerate(log.stations):
            if self._given or self._source == "folder":
                text, source = (self._given, _GIVEN) if self._given else (self._station_names.of(log.path)[0], _GIVEN)
            elif not is_blank(text):
                source = _COLUMN
            elif log.file.station:
                text, source = log.file.station, _HEADER
            else:
                text, source = self._station_names.of(log.path)
                if named:
                    self._run.account.notes.append(f"Rows of {log.path} that name no station are put at {text}.")
            log.stations[place] = station_named(text, spellings)
            sources[log.stations[place]] = source
        return sources

    def _is_a_correction(self, log: ParsedLog, earlier: EarlierImport, source: str) -> bool:
        """If not, and the log is the same as the earlier one, it goes to that one's station."""
        station, held_at = earlier.station, earlier.held_at
        if source == _GIVEN or held_at == station:
            return held_at == station or held_at not in self._stations
        if not earlier.several and not folded(station).startswith(folded(held_at)):
            return False
        if source in (_COLUMN, _HEADER) and held_at in self._stated:
            return False
        if source == _COLUMN:
            return True
        if not earlier.whole and (source == _HEADER or folded(station) in self._spellings):
            raise RinglessError(
                f"{log.path} seems to be from {station}, but the study has some of its reads at {held_at}. "
                f"Give --station {held_at} to add the rest there, or --station {station} to move them."
            )
        log.stations = [held_at if name == station else name for name in log.stations]
        self._run.account.notes.append(
            f"{log.path} is a log that the study has at {held_at}, so it goes there. --station {station} would move it."
        )
        return earlier.other_dates

    def _take_away(self, log: ParsedLog, earlier: EarlierImport) -> None:
        run, count = self._run, 0
        for part in log.parts():
            if part.station in (earlier.station, earlier.held_at if earlier.station not in log.stations else None):
                dates = part.rows["date"]
                wrong = ~np.isnan(earlier.midnights[dates])
                if part.station == earlier.held_at:
                    wrong &= earlier.midnights[dates] != log.clock.midnights[dates]
                ids = read_ids(earlier.held_at, part.marks(earlier.midnights)).filter(wrong)
                with run.step(bulk=True) as change:
                    count += replace_reads(change.connection, change.number, run.study.zone, ids.to_pylist())
        how = " with day and month in another order" if earlier.other_dates else ""
        run.account.notes.append(f"{log.path} takes the place of {count} reads imported at {earlier.held_at}{how}.")

    def take(self, log: ParsedLog) -> None:
        run, spellings = self._run, dict(self._spellings)
        sources = self._name_stations(log, spellings)
        for part in log.parts():  # Whatever is wrong with its times is said before any are stored.
            log.clock.times(part.rows)
        found = earlier_imports(run.connection, log, self._spellings.values()) if self._spellings else []
        for earlier in [earlier for earlier in found if self._is_a_correction(log, earlier, sources[earlier.station])]:
            self._take_away(log, earlier)
        unshared = self.counts.unshared
        store_log(run, log, self.counts)
        if self.counts.unshared > unshared and not set(sources.values()) & {_GIVEN, _COLUMN}:
            run.account.notes.append(
                f"{log.stations[0]} already had other reads from the hours of {log.path}. If these are two loggers, "
                "import it again with --station."
            )
        self._find_first_reads(set(log.stations))
        take_positions(run, log)
        take_particulars(run, log)
        assert log.file.format
        self._formats.add(log.file.format.name)
        self._stations.update(log.stations)
        self._spellings |= {folded(name): name for name in log.stations}
        self._stated.update(name for name, source in sources.items() if source in (_COLUMN, _HEADER))
        self._station_sources.update(sources.values())
        self._repaired |= log.repaired
        self._tags.update(log.tags.values())
        self.known_tags.update(log.tags.values())
        run.account.files_used += 1
        run.account.rows_left_out += [f"{log.path}: {count} {why}" for why, count in log.left_out.items() if count]
        run.account.unused_columns.update(log.file.unused_columns)
        if log.file.further_values:
            run.account.unused_columns.add(f"what follows each time, such as {min(log.file.further_values)[:40]!r}")

    def sum_up(self, zone: tzinfo | None) -> None:
        account, counts = self._run.account, self.counts
        account.added, account.already = counts.added, counts.already
        bare = f"taken as {zone}" if zone else f"taken as {self._run.study.zone}, the study's zone"
        account.time_sources[f"the logger's clock, {bare} (--offset changes that)"] = counts.without_zone
        account.time_sources["lines that state their own zone"] = counts.added + counts.already - counts.without_zone
        unlisted = self._tags - known_tags(self._names)
        remarks = [
            (account.files_used, f"They are from {'; '.join(sorted(self._formats))}, at {some_of(self._stations)}."),
            (account.files_used, f"Stations were named by {' and '.join(sorted(self._station_sources))}."),
            (
                len(unlisted),
                f"{len(unlisted)} tags are on no ringing list, so each is a bird of its own: {some_of(unlisted)}.",
            ),
            (counts.corrected, f"The clock's correction applies to {counts.corrected}."),
            (counts.moved, f"{counts.moved} that were there already have been moved to this import's times."),
            (
                counts.left_corrected,
                f"{counts.left_corrected} keep the time that an earlier --clock-offset gave them. "
                "New reads do not have it.",
            ),
            (
                counts.held_apart,
                f"{counts.held_apart} are from a clock that was unset or in the future. They have clock_synchronised "
                "false, and are held apart from occasions, flocks and effort. To date them, import their log again "
                "with --clock-offset SHOWN=TRUE, or with --clock-offset 0 if the clock was right.",
            ),
            (
                counts.twice,
                f"{counts.twice} reads fall in the hour that came twice when summer time ended, "
                "and were put in the first.",
            ),
        ]
        account.notes[:0] = [text for count, text in remarks if count] + repair_notes(self._repaired)


def import_reads(
    study: Study,
    paths: list[Path],
    station: str | None = None,
    zone: tzinfo | None = None,
    *,
    correction: ClockCorrection | None = None,
    station_from: StationFrom | None = None,
    options: ImportOptions = DEFAULTS,
) -> Account:
    """`zone` is that of times which state none. By default it is the study's."""
    check_named_columns(options, COLUMNS)
    with importing(study, "reads", paths, options) as run:
        account, unanswered = run.account, 0
        if not (files := list(walk(paths, LOGS, pass_over=account.pass_over))):
            raise account.nothing_in(paths, "logs")
        reads = _ReadsImport(run, files, station, station_from)
        study.work.mkdir(exist_ok=True)
        for path in progress(files, "Importing logs", len(files)):
            try:
                with tempfile.TemporaryDirectory(dir=study.work) as folder:
                    known, start = reads.known_tags, reads.study_start
                    reads.take(ParsedLog(path, Path(folder), options, known, zone or study.zone, correction, start))
            except RinglessError as error:
                account.skipped.append(str(error))
                unanswered += not isinstance(error, NoReads)
        reads.sum_up(zone)
        if unanswered:
            account.failure = f"{unanswered} files were not imported, for the reasons above"
        return account
