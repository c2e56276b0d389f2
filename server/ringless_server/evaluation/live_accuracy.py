"""Live accuracy. A visit by a tagged bird is a free test of the bundle that named it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from ringless_server.db.schema import visits
from ringless_server.evidence.names import Names
from ringless_server.evidence.visit_tags import NO_TAG
from ringless_server.registry.bundles import all_bundles, known_by_sight
from ringless_server.study.folder import Study
from ringless_shared.records import UNKNOWN

Outcome = Literal["right", "wrong", "unknown", "new", "new named"]
"""The last two are for a bird that the bundle does not know, and that it called unknown, or another bird."""


@dataclass(frozen=True, slots=True)
class Tested:
    """So many visits that went alike."""

    bundle: str
    station: str
    day: date
    bird: str
    outcome: Outcome
    visits: int


def tested_visits(study: Study, connection: Connection, *conditions: ColumnElement[bool]) -> list[Tested]:
    names, folders = Names(connection), {folder.name: folder for folder in all_bundles(study)}
    columns = visits.c["bundle", "station", "day", "tag", "individual"]
    query = select(*columns, func.count()).where(visits.c.tag > NO_TAG, *conditions).group_by(*columns)
    known: dict[str, set[str]] = {}
    found = []
    for bundle, station, day, tag, individual, count, *_ in connection.execute(query):
        if bundle in folders:
            if bundle not in known:
                known[bundle] = set(map(names, known_by_sight(folders[bundle])))
            bird, said = names(tag), names(names.identify(individual, "model", day, station, moves=False).recorded)
            outcome: Outcome = "unknown" if individual == UNKNOWN else "right" if said == bird else "wrong"
            if bird not in known[bundle]:
                outcome = "new" if individual == UNKNOWN else "new named"
            found.append(Tested(bundle, station, day, bird, outcome, count))
    return found


class Tally(Counter[Outcome]):
    @property
    def known(self) -> int:
        return self["right"] + self["wrong"] + self["unknown"]

    def share(self, outcome: Outcome) -> float | None:
        return self[outcome] / self.known if self.known else None


def tally[Key: Hashable](tested: Iterable[Tested], key: Callable[[Tested], Key]) -> dict[Key, Tally]:
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for alike in tested:
        tallies[key(alike)][alike.outcome] += alike.visits
    return tallies
