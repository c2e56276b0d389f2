"""What `import ringless` gives."""

import warnings
from collections.abc import Iterable
from datetime import date
from os import PathLike
from pathlib import Path

import pandas as pd

from ringless_models.clustering.census import Census
from ringless_models.clustering.lamda import Lamda
from ringless_server.exports.export_filter import choose
from ringless_server.exports.tables import TABLES
from ringless_server.inference.best.recogniser import BestRecogniser
from ringless_server.inference.census import calls
from ringless_server.inference.census.counting import Method
from ringless_server.inference.identify import bird_identifier
from ringless_server.inference.identify_calls import call_identifier
from ringless_server.inference.tabulate import tabulate
from ringless_server.inference.todays_names import listener_of, recogniser_of
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.summary import summary_of
from ringless_server.study import folder as study
from ringless_shared.errors import RinglessError

__all__ = ["Census", "Lamda", "RinglessError", "Study", "open_study"]

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(path) for path in given]


def _warn_of(skipped: list[str]) -> None:
    for reason in skipped:
        warnings.warn(f"Skipped: {reason}", stacklevel=3)


class Study:
    """Its methods give the tables that the commands of the same names write."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._study = study.Study(Path(folder))

    def table(
        self,
        what: str,
        bundle: str | int | None = None,
        source: str | Iterable[str] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        gap: float | None = None,
    ) -> pd.DataFrame:
        """`what` is reads, visits, identifications, calls, birds, effort or feedr."""
        if what not in TABLES:
            raise RinglessError(f"the tables are {', '.join(TABLES)}")
        first, last = (date.fromisoformat(str(day)[:10]) if day else None for day in (since, until))
        sources = [source] if isinstance(source, str) else source
        return TABLES[what](
            choose(self._study, None if bundle is None else str(bundle), sources, first, last, gap)
        ).to_frame()

    def _bundle(self, name: str | int | None) -> Path:
        return choose_bundle(self._study, None if name is None else str(name))

    def identify(
        self, paths: Paths, cropped: bool = False, bundle: str | int | None = None, best: bool = False
    ) -> pd.DataFrame:
        """Pictures, videos, sound, or folders of them. `best` gives the most accurate answer, however slow."""
        folder, skipped = self._bundle(bundle), list[str]()
        study, summary, listener = self._study, summary_of(folder), listener_of(folder, self._study)
        recogniser = BestRecogniser(study, folder, todays_names=True) if best else recogniser_of(folder, study)
        readers = [bird_identifier(recogniser, cropped, summary=summary), call_identifier(listener, cropped, summary)]
        header, rows, _ = tabulate(_paths(paths), readers, skipped)
        frame = pd.DataFrame(rows, columns=header)
        _warn_of(skipped)
        return frame

    def census(
        self, paths: Paths = (), cropped: bool = False, method: Method = "consensus", bundle: str | int | None = None
    ) -> pd.DataFrame:
        """Of some sound or, with no paths, of the stations' calls. `attrs["counts"]` says how many birds there are."""
        listener, skipped = listener_of(self._bundle(bundle), self._study), list[str]()
        if files := _paths(paths):
            entries = calls.from_files(listener, files, cropped, self._study.zone, None, skipped)
        else:
            entries = calls.from_stations(listener, self._study, skipped)
        result = calls.census_of_calls(listener, entries, method)
        _warn_of(skipped)
        frame = pd.DataFrame(result.rows, columns=calls.COLUMNS).astype({"cluster": "Int64", "nearest": "Int64"})
        frame.attrs["counts"] = {count.kind: len(count.numbers) for count in result.counts}
        return frame


def open_study(folder: str | PathLike[str] = ".") -> Study:
    return Study(folder)
