"""Which bird a tag or a name means on a given day, whatever it was called when the record was written."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal, NamedTuple

from sqlalchemy import Connection, Table, select

from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.db.store import Values
from ringless_shared.errors import RinglessError
from ringless_shared.records import NOT_OURS, UNKNOWN
from ringless_shared.tag_spellings import whole_tag

Source = Literal["person", "tag", "model"]
SOURCES: tuple[Source, ...] = ("person", "tag", "model")
"""The first that has something to say is believed."""

type Flag = Literal["test tag", "outside the tag's dates", "before ringing", "after death", "tag of several birds"]

NAME_TABLES = (schema.aliases, schema.birds, schema.tags, schema.test_tags, schema.moves)


class Identity(NamedTuple):
    """`bird` is today's name. `recorded` is the tag or name that led to it, and still will after a rename.

    With a `flag`, the evidence contradicts the study's dates or comes from a test tag, and names no bird.
    """

    bird: str
    source: Source
    recorded: str
    flag: Flag | None = None

    @property
    def is_named(self) -> bool:
        return self.bird not in (UNKNOWN, NOT_OURS)


class Particulars(NamedTuple):
    ring: str | None = None
    sex: str | None = None
    species: str | None = None
    notes: str | None = None
    ringed: date | None = None
    died: date | None = None


@dataclass(frozen=True, order=True)
class TagPeriod:
    """Both days count. `date.min` and `date.max` stand for dates that were not stated."""

    tag: str
    first: date
    last: date
    individual: str


class Move(NamedTuple):
    turn: int
    name: str
    first: date
    last: date
    stations: tuple[str, ...]
    individual: str


def folded(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def folded_ring(ring: str) -> str:
    return "".join(folded(ring).split())


class Names:
    """Records keep the tag or name that they were written with, and go through this when they are read.

    Each merge or rename is one link from a name to the next, and the name at the end of the links is today's.
    """

    def __init__(self, connection: Connection) -> None:
        self.links: dict[str, str] = {}
        self.stated: dict[str, Particulars] = {}
        """What was said of a bird under each of its names."""

        self.periods: dict[str, list[TagPeriod]] = {}
        self.moves: dict[str, list[Move]] = {}
        self.test_tags: set[str] = set()
        self._linked: dict[str, dict[str, None]] = defaultdict(dict)
        self._worn: dict[str, set[TagPeriod]] = defaultdict(set)
        self._rings: dict[str, set[str]] = defaultdict(set)
        self._spelt: dict[str, list[str]] = defaultdict(list)
        for table in NAME_TABLES:
            for row in connection.execute(select(table).order_by(*table.primary_key)).mappings():
                self.apply(table, None, dict(row))

    def apply(self, table: Table, before: Values | None, after: Values | None) -> None:
        """Follow an edit to one of the NAME_TABLES."""
        if before:
            self._forget(table, before)
            for name in _names_in(before):
                self._spelt[folded(name)].remove(name)
        if after:
            self._learn(table, after)
            for name in _names_in(after):
                self._spelt[folded(name)].append(name)

    def _learn(self, table: Table, row: Values) -> None:
        if table is schema.aliases:
            self.links[row["name"]] = row["individual"]
            self._linked[row["individual"]][row["name"]] = None
        elif table is schema.birds:
            self.stated[row["name"]] = Particulars(*(row[field] for field in Particulars._fields))
            if row["ring"]:
                self._rings[folded_ring(row["ring"])].add(row["name"])
        elif table is schema.tags:
            self.periods[row["tag"]] = sorted([*self.periods.get(row["tag"], []), period := TagPeriod(**row)])
            self._worn[period.individual].add(period)
        elif table is schema.moves:
            move = Move(**row)._replace(stations=tuple(row["stations"]))
            self.moves[move.name] = sorted([*self.moves.get(move.name, []), move])
        else:
            self.test_tags.add(row["tag"])

    def _forget(self, table: Table, row: Values) -> None:
        if table is schema.aliases:
            del self.links[row["name"]], self._linked[row["individual"]][row["name"]]
        elif table is schema.birds:
            del self.stated[row["name"]]
            self._rings[folded_ring(row["ring"] or "")].discard(row["name"])
        elif table is schema.tags:
            self.periods[row["tag"]].remove(period := TagPeriod(**row))
            self._worn[period.individual].discard(period)
        elif table is schema.moves:
            self.moves[row["name"]] = [move for move in self.moves[row["name"]] if move.turn != row["turn"]]
        else:
            self.test_tags.discard(row["tag"])

    def spelling(self, name: str) -> str | None:
        """As the study writes this name, if it lists it."""
        spelt = self._spelt.get(folded(name))
        return None if not spelt else name if name in spelt else min(spelt)

    def path(self, name: str) -> list[str]:
        """From this name to today's."""
        path = [self.spelling(name) or name]
        while (following := self.links.get(path[-1])) is not None:
            if following in path:
                raise RinglessError(f"{path[-1]} and {following} would each be a name for the other")
            path.append(following)
        return path

    def __call__(self, name: str) -> str:
        """Today's name. For a tag that several birds have worn, that is the first of them."""
        return self.path(name)[-1]

    @property
    def aliases(self) -> dict[str, str]:
        """Today's name for each tag and former name."""
        return {name: self(name) for name in self.links}

    def spellings(self, bird: str) -> list[str]:
        """Today's name first, then the tags and names that lead to it."""
        found = [bird]
        for name in found:
            found += [other for other in self._linked.get(name, ()) if other != bird]
        return found

    def listed(self) -> set[str]:
        """The birds that have particulars or a tag, whether or not they have been met."""
        names = {*self.stated, *filter(whole_tag, self.links)} - self.test_tags
        return set(map(self, names | {name for name, periods in self._worn.items() if periods})) - self.test_tags

    def particulars(self, bird: str) -> Particulars:
        stated = [self.stated[name] for name in self.spellings(self(bird)) if name in self.stated]
        if len(stated) < 2:
            return stated[0] if stated else Particulars()
        merged = Particulars(*(next(filter(None, values), None) for values in zip(*stated, strict=True)))
        return merged._replace(
            notes=" ".join(dict.fromkeys(own.notes for own in stated if own.notes)) or None,
            ringed=min((own.ringed for own in stated if own.ringed), default=None),
        )

    def with_ring(self, ring: str) -> str | None:
        return min(map(self, self._rings.get(folded_ring(ring), ())), default=None)

    def tags_of(self, bird: str) -> list[TagPeriod]:
        spellings = self.spellings(self(bird))
        undated = [name for name in spellings if whole_tag(name) and not self.periods.get(name)]
        dated = [period for name in spellings for period in self._worn.get(name, ())]
        return sorted([*(TagPeriod(tag, date.min, date.max, spellings[0]) for tag in undated), *dated])

    def _is_dead(self, name: str, day: date) -> bool:
        return day > (self.particulars(name).died or date.max)

    def _wearer(self, tag: str, source: Source, day: date) -> tuple[str, Flag | None]:
        periods = self.periods[tag]
        wearing = [period.individual for period in periods if period.first <= day <= period.last]
        if source == "tag" and day != UNDATED:
            return (wearing[0], None) if wearing else (tag, "outside the tag's dates")
        if source == "person" and wearing and day != UNDATED:
            return wearing[0], None
        # The tag is used as a bird's name. A model goes on calling a bird by a tag that it has lost.
        begun = [period.individual for period in periods if period.first <= day or day == UNDATED]
        living = [name for name in begun if not self._is_dead(name, day)] or begun[-1:] or [periods[0].individual]
        return (living[0], None) if len(set(map(self, living))) == 1 else (tag, "tag of several birds")

    def identify(self, name: str, source: Source, day: date, station: str, moves: bool = True) -> Identity:
        """Who a tag's read, a person's label or a model's answer means there and then."""
        if name in (UNKNOWN, NOT_OURS):
            return Identity(name, source, name)
        if name in self.test_tags:
            return Identity(NOT_OURS, source, name, "test tag")
        name, flag = self._wearer(name, source, day) if self.periods.get(name) else (name, None)
        turn = 0
        # A person's labels are rewritten by a move, so that a label given afterwards stands.
        while (moves and not flag and (turn or source != "person")) and (
            move := self._next_move(name, day, station, turn)
        ):
            name, source, turn = move.individual, "person", move.turn
        if not flag and day != UNDATED:
            if self._is_dead(name, day):
                flag = "after death"
            elif source == "tag" and day < (self.particulars(name).ringed or date.min):
                flag = "before ringing"
        return Identity(UNKNOWN if flag else self(name), source, name, flag)

    def _next_move(self, name: str, day: date, station: str, after: int) -> Move | None:
        for move in self.moves.get(name, ()):
            if move.turn > after and move.first <= day <= move.last and (not move.stations or station in move.stations):
                return move
        return None

    def _dated_facts(self, name: str) -> list[TagPeriod | Move]:
        return [*self.periods.get(name, ()), *self.moves.get(name, ())]

    def dates_of(self, name: str) -> set[tuple[object, ...]]:
        """Everything but the links that decides what this name means."""
        reached = [name]
        for own in reached:
            reached += {fact.individual for fact in self._dated_facts(own)} - set(reached)
        return {(own, own in self.test_tags, self.particulars(own)[-2:], *self._dated_facts(own)) for own in reached}

    def conflicts(self) -> Iterator[str]:
        """What no edit may bring about."""
        for ring, holders in self._rings.items():
            if ring and len(birds := sorted(set(map(self, holders)))) > 1:
                yield f"{' and '.join(birds)} would have the same ring"
        for bird in set(map(self, self.links)):
            rings = [own.ring for name in self.spellings(bird) if (own := self.stated.get(name)) and own.ring]
            if len(set(map(folded_ring, rings))) > 1:
                yield f"one bird would have the rings {' and '.join(sorted(rings))}"
        for tag, periods in self.periods.items():
            if any(earlier.last >= later.first for earlier, later in pairwise(periods)):
                yield f"tag {tag} would be on two birds at once"


def _names_in(row: Values) -> list[str]:
    return [row[column] for column in ("name", "individual") if column in row]


def recorded_names(connection: Connection) -> set[str]:
    """Those in people's labels and in models' answers."""
    tables = (schema.labels, schema.call_labels, schema.nests, schema.visits, schema.sounds)
    found = {name for table in tables for name in connection.scalars(select(table.c.individual).distinct())}
    return found - {None, UNKNOWN}
