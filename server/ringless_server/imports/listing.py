"""The pictures or calls that an import was given, with one spelling for each bird and station."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ringless_server.imports.known_names import bird_names, bird_spellings, station_named, station_spellings
from ringless_server.imports.run import ImportRun
from ringless_server.progress import progress
from ringless_shared.io.folders import walk
from ringless_shared.io.media_folders import FolderLayout
from ringless_shared.io.media_lists import DATE_COLUMNS, Listed, describe_file, is_a_list, read_list
from ringless_shared.io.tables import check_named_columns

LIST_COLUMNS = ("file", "individual", "station", *DATE_COLUMNS)


class Listing:
    """Folders are walked twice, so that a bad name stops the import before it starts and no list of files is held.

    `individual` and `station` hold for every file. Unless `labelled`, no file has an individual. `columns` are those
    that the import reads from a list. `levels` is what the user says that each level of folders is; without it, a
    folder is taken for a station only with `station_folders`. The study's own media are passed over.
    """

    def __init__(
        self,
        run: ImportRun,
        paths: list[Path],
        suffixes: Collection[str],
        *,
        individual: str | None = None,
        station: str | None = None,
        labelled: bool = True,
        columns: Collection[str] = LIST_COLUMNS,
        levels: Sequence[str] = (),
        station_folders: bool = False,
    ) -> None:
        check_named_columns(run.options, columns)
        self._paths, self._suffixes, self._media = paths, suffixes, run.study.media
        self._individual, self._labelled = individual, labelled
        birds, self._stations = bird_names(run.connection), station_spellings(run.connection)
        self.station = station_named(station, self._stations) if station else None
        stations = set(self._stations) if station_folders else None
        self._layout = FolderLayout(levels, stations, {bird.casefold() for bird in birds})
        self._lists = {
            path: read_list(path, run.options.order, labelled and not individual, run.options)
            for path in paths
            if is_a_list(path, suffixes)
        }
        for items in filter(None, self._lists.values()):
            run.account.unused_columns |= set(items[0].columns) - {"", *columns}
        names = Counter(item.individual for item in self._listed(run.account.pass_over))
        self.count, self._spelling = names.total(), bird_spellings(names, birds)

    def _listed(self, pass_over: Callable[[Path], None]) -> Iterator[Listed]:
        for path in self._paths:
            files = walk([path], self._suffixes, self._media, pass_over)
            for item in self._lists.get(path, (describe_file(file, path, self._layout) for file in files)):
                yield replace(item, individual=(self._individual or item.individual) if self._labelled else None)

    def items(self, doing: str) -> Iterator[Listed]:
        for item in progress(self._listed(lambda path: None), doing, self.count):
            station = self.station or (station_named(item.station, self._stations) if item.station else None)
            yield replace(item, individual=self._spelling.get(item.individual), station=station)
