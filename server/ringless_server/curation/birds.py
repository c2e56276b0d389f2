"""Birds' names, tags and particulars: merging, splitting, and dating a tag."""

from collections.abc import Collection, Iterable, Mapping
from copy import replace
from datetime import date
from itertools import pairwise

from sqlalchemy import Table, func, select

from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.miss_rate import TAG_STAYED
from ringless_server.evidence.names import Names, TagPeriod, folded, folded_ring
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import individual_name, is_blank, kind_name
from ringless_shared.records import NOT_OURS
from ringless_shared.tag_spellings import whole_tag

PARTICULARS = ("ring", "sex", "species", "notes")
"""Those that are text. `ringed` and `died` are dates."""


def _as_name(text: str) -> str:
    name = whole_tag(text) or individual_name(text, "the name")
    if name is None or not name.isprintable():
        raise RinglessError(f"{text!r} cannot be a bird's name")
    return name


def _as_tag(text: str) -> str:
    if (tag := whole_tag(text)) is None:
        raise RinglessError(f"{text!r} is not a tag, which has 10 hex digits or 15 decimal ones")
    return tag


def spelling(change: Change, text: str, known: Collection[str] | None = None) -> str:
    """A name as the study writes it, if it has it in any letter case or Unicode form.

    `known` spares looking through the labels, for a caller who has the birds' names at hand.
    """
    name = _as_name(text)
    if listed := change.names.spelling(name):
        return listed
    if known is None:
        return change.recorded_names.setdefault(folded(name), name)
    return name if name in known else next((other for other in known if folded(other) == folded(name)), name)


def bird_named(change: Change, text: str, known: Collection[str] | None = None) -> str:
    """Today's name of the bird that a person means."""
    return change.names(spelling(change, text, known))


def label(change: Change, table: Table, ids: Iterable[str], individual: str, replace: bool = True) -> int:
    """Returns how many now have this label. Without `replace`, a person's label of another bird is left as it is."""
    (column,), count = table.primary_key, 0
    for key in ids:
        held = None if replace else change.get(table, **{column.name: key})
        if not (held and held["source"] == "person" and change.names(held["individual"]) != change.names(individual)):
            change.set(table, {column.name: key}, {"individual": individual, "source": "person"})
            count += 1
    return count


def _tidied(field: str, value: str | date | None) -> str | date | None:
    if not isinstance(value, str):
        return value
    if field == "sex":
        return None if (sex := kind_name(value, "the sex")) == "u" else sex
    return None if is_blank(value) else " ".join(value.split())


def _check_life(bird: str, ringed: date | None, died: date | None) -> None:
    if ringed and died and died < ringed:
        raise RinglessError(f"{bird} cannot have died on {died} and been ringed on {ringed}")


def describe(change: Change, bird: str, given: Mapping[str, str | date | None], replace_ring: bool = True) -> None:
    """Set some of a bird's Particulars. Without `replace_ring`, another ring means another bird, and is refused."""
    names, values = change.names, {field: _tidied(field, value) for field, value in given.items()}
    bird, held = names(bird), names.particulars(bird)
    if ring := str(values.get("ring") or ""):
        if held.ring and folded_ring(held.ring) == folded_ring(ring):
            values["ring"] = ring if replace_ring else held.ring
        elif other := names.with_ring(ring):
            raise RinglessError(f"ring {ring} is {other}'s. Merge the two if they are one bird.")
        elif held.ring and not replace_ring:
            raise RinglessError(f"{bird} has the ring {held.ring}, so the bird with ring {ring} needs another name")
    described = [name for name in names.spellings(bird) if name in names.stated]
    with change.attempt():
        if not described:
            change.set(schema.birds, {"name": bird}, {})
        # A value stays with the name that it was given under, so that it goes along if that name is split off.
        for field, value in values.items():
            if value != getattr(held, field):
                for name in [name for name in described if getattr(names.stated[name], field)] or [bird]:
                    change.set(schema.birds, {"name": name}, {field: value})
        _check_life(bird, *names.particulars(bird)[-2:])


def _check_merge(names: Names, bird: str, into: str) -> None:
    if bird == into or NOT_OURS in (bird, into) or names.test_tags & {bird, into}:
        raise RinglessError(f"{bird} cannot be merged into {into}")
    own, other = names.particulars(bird), names.particulars(into)
    for field, word in (("ring", "ring"), ("sex", "sex"), ("species", "species"), ("died", "date of death")):
        mine, theirs = getattr(own, field), getattr(other, field)
        if mine and theirs and folded_ring(str(mine)) != folded_ring(str(theirs)):
            raise RinglessError(f"{bird} has the {word} {mine} and {into} has {theirs}. Put that right first.")
    _check_life(f"{bird} and {into} as one bird", own.ringed or other.ringed, own.died or other.died)


def merge_preview(names: Names, bird: str, into: str) -> str:
    """What merging two birds would join. It raises the error that the merge would."""

    def portrait(name: str) -> str:
        own, tags = names.particulars(name), sorted({period.tag for period in names.tags_of(name)} - {name})
        facts = [f"ring {own.ring}" if own.ring else "no ring", own.sex, own.species, *(f"tag {tag}" for tag in tags)]
        return f"{name} ({', '.join(filter(None, facts))})"

    _check_merge(names, bird := names(bird), into := names(into))
    return f"{portrait(bird)} and {portrait(into)} would become one bird, called {into}."


def _rename_back(change: Change, former: str) -> None:
    """The links between the former name and today's are turned round."""
    links = list(pairwise(change.names.path(former)))
    for name, _ in links:
        change.set(schema.aliases, {"name": name}, None)
    for name, following in links:
        change.set(schema.aliases, {"name": following}, {"individual": name})


def merge(change: Change, bird: str, into: str) -> None:
    """Into a name that is not in use, or one of the bird's own former names, this renames it."""
    names = change.names
    bird, into = names(bird), names.spelling(into) or into
    if into != bird and names(into) == bird:
        if any(names(period.individual) != bird for period in names.periods.get(into, ())):
            raise RinglessError(f"tag {into} has been on another bird too, so it cannot be this one's name")
        _rename_back(change, into)
    else:
        _check_merge(names, bird, names(into))
        change.set(schema.aliases, {"name": bird}, {"individual": names(into)})


def rename(change: Change, bird: str, text: str) -> str:
    """Unlike `merge`, this never joins two birds. Returns the new name."""
    names, name = change.names, _as_name(text)
    bird, taken = names(bird), names.spelling(name) or change.recorded_names.get(folded(name))
    if taken and names(taken) != bird:
        raise RinglessError(f"there is a bird called {taken} already. Merge the two if they are one bird.")
    if name != bird and folded(name) == folded(bird) and name not in names.links:
        change.set(schema.aliases, {"name": bird}, {"individual": name})
    elif name != bird:
        merge(change, bird, name)
    return names(bird)


def _set_period(change: Change, period: TagPeriod, keep: bool = True) -> None:
    values = {"last": period.last, "individual": period.individual} if keep else None
    change.set(schema.tags, {"tag": period.tag, "first": period.first}, values)


def _make_way(change: Change, period: TagPeriod, new: TagPeriod) -> None:
    owner = change.names(period.individual)
    if owner == change.names(new.individual):
        if period.first != new.first:
            _set_period(change, period, keep=False)
    elif (died := change.names.particulars(owner).died) and period.first <= died < new.first:
        _set_period(change, replace(period, last=died))
    else:
        until = "" if period.last == date.max else f" until {period.last}"
        raise RinglessError(f"tag {new.tag} is {owner}'s{until}. Shorten its dates there, or split it off.")


def give_tag(change: Change, bird: str, text: str, first: date | None = None, last: date | None = None) -> str:
    """For the days from `first` to `last`, both included. Giving it again with dates that overlap corrects them.

    The bird keeps its old tags too, since their reads are still its own.
    """
    names, tag = change.names, _as_tag(text)
    new = TagPeriod(tag, first or date.min, last or date.max, bird := names(bird))
    if tag in names.test_tags:
        raise RinglessError(f"{tag} is marked as a test tag")
    if new.last < new.first:
        raise RinglessError(f"tag {tag} cannot come off on {last}, before it went on, on {first}")
    held = list(names.periods.get(tag, ()))
    if not (first or last) and held and all(names(period.individual) == bird for period in held):
        return tag
    with change.attempt():
        if not held and names(tag) == tag != bird:
            merge(change, tag, bird)
        if names(tag) == bird:  # The dates then go with the tag, should it prove not to be this bird's.
            new = replace(new, individual=tag)
        for period in held or [TagPeriod(tag, date.min, date.max, tag)]:
            if period.first <= new.last and period.last >= new.first:
                _make_way(change, period, new)
        if first or last:
            _set_period(change, new)
    return tag


def redate_tag(change: Change, period: TagPeriod, first: date | None, last: date | None) -> None:
    """Other dates for one of a bird's tags, whether or not they overlap the old ones. None leaves that end open."""
    with change.attempt():
        _set_period(change, period, keep=False)
        give_tag(change, period.individual, period.tag, first or date.min, last)


def mark_test_tag(change: Change, text: str, is_test: bool = True) -> str:
    """A test tag's reads are kept, and count as no bird's."""
    names, tag = change.names, _as_tag(text)
    if is_test and (names.spellings(names(tag)) != [tag] or names.periods.get(tag)):
        raise RinglessError(f"tag {tag} is {names(tag)}'s. Split it off there first.")
    change.set(schema.test_tags, {"tag": tag}, {} if is_test else None)
    return tag


def split_off_name(change: Change, bird: str, name: str) -> None:
    """A tag, or a bird that was merged in, becomes a bird of its own again, with all that it brought."""
    names = change.names
    name = names.spelling(whole_tag(name) or name) or whole_tag(name) or name
    worn = [period for period in names.periods.get(name, ()) if names(period.individual) == bird]
    if name == bird or not (worn or names(name) == bird):
        raise RinglessError(f"{name} is not another name or tag of {bird}")
    if names(name) == bird:
        change.set(schema.aliases, {"name": name}, None)
    for period in worn:
        _set_period(change, period, keep=False)


def split_off_media(change: Change, bird: str, other: str, days: tuple[date, date], stations: Collection[str]) -> int:
    """All that was taken for this bird on those days becomes the other's: its visits, pictures and calls.

    Returns how many labelled or tagged pictures and calls that moved.
    """
    names, connection, count = change.names, change.connection, 0
    spellings = names.spellings(bird)
    candidates = [*spellings, *(period.tag for period in names.tags_of(bird))]
    for table, labels in ((schema.pictures, schema.labels), (schema.sounds, schema.call_labels)):
        by_tag = table.c.tag.in_(candidates) & TAG_STAYED if table is schema.pictures else False
        query = select(table.c.id, table.c.day, table.c.station, labels.c.individual, table.c.get("tag", table.c.id))
        query = query.outerjoin(labels).where(
            labels.c.individual.in_(candidates) | (labels.c.individual.is_(None) & by_tag),
            table.c.day.between(*days) | (table.c.day.is_(None) & (days == (date.min, date.max))),
        )
        for key, day, station, labelled, tag in connection.execute(query).all():
            who = names.identify(labelled or tag, "person" if labelled else "tag", day or UNDATED, station or NOWHERE)
            if names(who.recorded) == bird and (not stations or station in stations):
                count += label(change, labels, [key], other) if labelled else 1
    if bird == other or not (count or _was_met(change, candidates, days, stations)):
        raise RinglessError(f"{bird} has no visits, pictures or calls there and then that could be {other}'s")
    for turn, name in enumerate(spellings, (connection.scalar(select(func.max(schema.moves.c.turn))) or 0) + 1):
        move = {"name": name, "first": days[0], "last": days[1], "stations": sorted(stations), "individual": other}
        change.set(schema.moves, {"turn": turn}, move)
    return count


def _was_met(change: Change, names: list[str], days: tuple[date, date], stations: Collection[str]) -> bool:
    """A day that has yet to be digested may hold anyone."""
    table = schema.days.c
    query = select(table.station, table.names, table.touched != table.digested).where(table.day.between(*days))
    return any(
        (changed or not set(names).isdisjoint(mentioned or ())) and (not stations or station in stations)
        for station, mentioned, changed in change.connection.execute(query).all()
    )
