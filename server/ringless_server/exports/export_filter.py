"""Which identities an export is to hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.day import SOURCES, Day, Identity, Source, each_date, first_of
from ringless_server.evidence.names import Names
from ringless_server.evidence.visits import Visit, visits_of
from ringless_server.imports.places import positions
from ringless_server.inference.reidentification import outdated_days
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.records import NOT_OURS, UNKNOWN

COARSE_DEGREES = 0.1
"""About 11 km."""


@dataclass(frozen=True)
class ExportFilter:
    """`bundle` names a series from `reidentify`. `first` and `last` are days, and both count."""

    study: Study
    bundle: str | None = None
    sources: tuple[Source, ...] = SOURCES
    first: date | None = None
    last: date | None = None
    gap: float | None = None
    exact_coordinates: bool = False

    @cached_property
    def names(self) -> Names:
        with self.study.store.connect() as connection:
            return Names(connection)

    def about(self, bird: str, what: str) -> str | None:
        return getattr(self.names.particulars(bird), what)

    @cached_property
    def places(self) -> dict[str, tuple[float, float]]:
        """For publishing."""
        found = positions(self.study)
        return (
            found
            if self.exact_coordinates
            else {name: (round(one[0], 1), round(one[1], 1)) for name, one in found.items()}
        )

    def need_places(self, stations: set[str]) -> None:
        if lacking := sorted(stations - set(self.places)):
            raise RinglessError(
                f"this needs the position of {', '.join(lacking[:10])}. See `ringless import stations`."
            )

    def dates(self) -> Iterator[list[Day]]:
        return each_date(self.study, self.bundle, self.first, self.last)

    def days(self) -> Iterator[Day]:
        for days in self.dates():
            while days:  # Each is let go as soon as it is done with.
                yield days.pop(0)

    def visits_in(self, day: Day) -> list[Visit]:
        visits = (
            visits_of(day, self.names, self.gap or self.study.settings.visit_gap, self.sources)
            if day.day != UNDATED
            else []
        )
        return [one for one in visits if one.who.name != NOT_OURS]

    def caller(self, call: dict[str, Any]) -> Identity | None:
        return first_of(
            self.sources, call["label"], call["bundle"] and Identity(call["individual"] or UNKNOWN, "model")
        )

    def encounters(self, day: Day) -> Iterator[tuple[str, Source, str | None]]:
        """Each time that a bird was named on a day that is certain: the bird, how, and by which bundle."""
        found = [(one.who, one.said and one.said["bundle"]) for one in self.visits_in(day) if one.synchronised]
        found += [
            (who, one["bundle"]) for one in day.calls if (who := self.caller(one)) and one["synchronised"] is not False
        ]
        found += [(who, None) for one in day.shots if one.row.utc is None and (who := day.known_in(one, self.sources))]
        for who, bundle in found if day.day != UNDATED else []:
            if who.name not in (UNKNOWN, NOT_OURS):
                yield self.names(who.name), who.source, bundle if who.source == "model" else None  # type: ignore[misc]


def check_whole(choice: ExportFilter) -> None:
    if count := sum(1 for _ in outdated_days(choice.study, str(choice.bundle), choice.first, choice.last)):
        raise RinglessError(
            f"{count} of the stations' days have media that bundle {choice.bundle} has not been through. "
            f"Run `ringless reidentify --bundle {choice.bundle}`."
        )


def choose(
    study: Study,
    bundle: str | None = None,
    sources: Iterable[str] | None = None,
    first: date | None = None,
    last: date | None = None,
    gap: float | None = None,
    exact_coordinates: bool = False,
) -> ExportFilter:
    """A bundle's series has only that bundle's answers, unless other sources are named too."""
    given = {one.lower() for one in sources or (["model"] if bundle else SOURCES)}
    if given - set(SOURCES):
        raise RinglessError("a source is person, tag or model")
    name = bundle and choose_bundle(study, bundle).name
    choice = ExportFilter(
        study, name, tuple(one for one in SOURCES if one in given), first, last, gap, exact_coordinates
    )
    if bundle:
        check_whole(choice)
    return choice
