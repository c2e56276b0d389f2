"""Which days and which evidence an export is to hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import inf
from pathlib import Path

from ringless_server.evidence.dates import span_of
from ringless_server.evidence.day import Day, each_date
from ringless_server.evidence.effort import Effort, effort_of
from ringless_server.evidence.names import SOURCES, Names, Source
from ringless_server.evidence.sites import Site, Sites
from ringless_server.inference.best import BEST
from ringless_server.inference.reidentification import has_run, outdated_days
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

COARSE_DEGREES = 0.1
"""About 11 km."""

NOBODY = "no bird has been named in the days and by the sources that were chosen"


@dataclass(frozen=True)
class ExportFilter:
    """`bundle` names a re-identification run. `first` and `last` are days, and both count."""

    study: Study
    bundle: str | None = None
    sources: tuple[Source, ...] = SOURCES
    first: date | None = None
    last: date | None = None
    gap: float | None = None
    exact_coordinates: bool = False

    @property
    def bundle_folder(self) -> Path:
        return self.study.bundles / str(self.bundle).removesuffix(BEST)

    @cached_property
    def names(self) -> Names:
        with self.study.store.connect() as connection:
            return Names(connection)

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.study)

    @cached_property
    def effort(self) -> list[Effort]:
        """Cut to the chosen days."""
        since, until = span_of(self.study.zone, self.first, self.last)
        cut = (
            period._replace(start=max(period.start, since or -inf), end=min(period.end, until or inf))
            for period in effort_of(self.study)
            if period.start < (until or inf) and (period.end > (since or -inf) or period.start == since)
        )
        return list(cut)

    def site_name(self, station: str, utc: float) -> str | None:
        return site.name if (site := self.sites.at(station, utc)) else None

    def position(self, site: Site) -> tuple[float, float]:
        """Its latitude and longitude, for publishing."""
        exact = site.latitude, site.longitude
        return exact if self.exact_coordinates else (round(site.latitude, 1), round(site.longitude, 1))

    def required_site(self, station: str, utc: float) -> Site:
        if site := self.sites.at(station, utc):
            return site
        when = f" on {self.study.local(utc):%F}" if self.sites.of(station) else ""
        raise RinglessError(f"this needs the position of {station}{when}. See `ringless import stations`.")

    def dates(self) -> Iterator[list[Day]]:
        return each_date(self.study, self.first, self.last, self.bundle, self.sources, self.gap)

    def days(self) -> Iterator[Day]:
        for days in self.dates():
            while days:  # Each is let go as soon as it is done with.
                yield days.pop(0)


def _run_called(study: Study, given: str) -> str:
    """A bundle's own run, unless the best answers are asked for or are its only run."""
    name = choose_bundle(study, given.removesuffix(BEST)).name
    return name + BEST if given.endswith(BEST) or (has_run(study, name + BEST) and not has_run(study, name)) else name


def choose(
    study: Study,
    bundle: str | None = None,
    sources: Iterable[str] | None = None,
    first: date | None = None,
    last: date | None = None,
    gap: float | None = None,
    exact_coordinates: bool = False,
) -> ExportFilter:
    """A bundle's run has only that bundle's answers, unless other sources are named too."""
    given = {source.lower() for source in sources or (["model"] if bundle else SOURCES)}
    if given - set(SOURCES):
        raise RinglessError("a source is person, tag or model")
    if first and last and last < first:
        raise RinglessError(f"the last day, {last}, is before the first, {first}")
    name = bundle and _run_called(study, bundle)
    if name and (count := sum(1 for _ in outdated_days(study, name, first, last))):
        raise RinglessError(
            f"{count} of the stations' days have media that bundle {name} has not been through. "
            f"Run `ringless reidentify --bundle {name.replace(BEST, ' --best')}`."
        )
    believed = tuple(source for source in SOURCES if source in given)
    return ExportFilter(study, name, believed, first, last, gap, exact_coordinates)
