"""Birds' names, tags and particulars: merging, splitting, and replacing a lost tag."""

from collections.abc import Collection, Iterable
from datetime import date

from sqlalchemy import Table, select

from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.miss_rate import TAG_STAYED
from ringless_server.evidence.names import Names
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import individual_name, is_blank, kind_name
from ringless_shared.records import NOT_OURS
from ringless_shared.tag_spellings import whole_tag

PARTICULARS = ("ring", "sex", "species", "notes")


def bird_named(change: Change, text: str, known: Iterable[str]) -> str:
    """The bird that a person means, in the study's spelling if it has one."""
    name, names = whole_tag(text) or individual_name(text, "the name"), Names(change.connection)
    if name is None or not name.isprintable():
        raise RinglessError(f"{text!r} cannot be a bird's name")
    return names(next((one for one in (*known, *names.aliases) if one.casefold() == name.casefold()), name))


def label(change: Change, table: Table, ids: Iterable[str], individual: str) -> None:
    (key,) = table.primary_key
    for one in ids:
        change.set(table, {key.name: one}, {"individual": individual, "source": "person"})


def describe(change: Change, bird: str, given: dict[str, str | None]) -> None:
    values = {name: None if text is None or is_blank(text) else " ".join(text.split()) for name, text in given.items()}
    if values.get("sex"):
        values["sex"] = kind_name(str(values["sex"]), "the sex")
        values["sex"] = None if values["sex"] == "u" else values["sex"]
    others = select(schema.birds.c.name).where(schema.birds.c.ring == values.get("ring"), schema.birds.c.name != bird)
    if values.get("ring") and (other := change.connection.scalar(others)):
        raise RinglessError(f"ring {values['ring']} is {other}'s. Merge the two if they are one bird.")
    change.set(schema.birds, {"name": bird}, values)


def merge(change: Change, bird: str, into: str) -> None:
    """Into a name that is not in use, this renames it."""
    if bird == into or NOT_OURS in (bird, into):
        raise RinglessError(f"{bird} cannot be merged into {into}")
    own, other = (change.get(schema.birds, name=name) or {} for name in (bird, into))
    for name in ("ring", "sex", "species"):
        if own.get(name) and other.get(name) and own[name].casefold() != other[name].casefold():
            raise RinglessError(
                f"{bird} has the {name} {own[name]} and {into} has {other[name]}. Put that right first."
            )
    spellings = Names(change.connection).spellings
    both = [*spellings(bird), *spellings(into)]
    for name in spellings(bird):
        change.set(schema.aliases, {"name": name}, {"individual": into})
    change.set(schema.birds, {"name": bird}, None)
    notes = " ".join(filter(None, (other.get("notes"), own.get("notes")))) or None
    change.set(
        schema.birds,
        {"name": into},
        {name: other.get(name) or own.get(name) for name in PARTICULARS} | {"notes": notes},
    )
    facts = schema.doubts.c.facts
    settled = facts["tag"].as_string().in_(both) & facts["said"].as_string().in_(both)
    change.connection.execute(schema.doubts.delete().where(schema.doubts.c.kind == "disagreement", settled))


def give_tag(change: Change, bird: str, text: str) -> str:
    """The bird keeps its old tags too, since their reads are still its own."""
    if (tag := whole_tag(text)) is None:
        raise RinglessError(f"{text!r} is not a tag, which has 10 hex digits or 15 decimal ones")
    owner = Names(change.connection)(tag)
    if owner not in (tag, bird):
        raise RinglessError(f"tag {tag} is {owner}'s. Split it off there first.")
    if owner != bird:
        merge(change, tag, bird)
    return tag


def split_off_name(change: Change, bird: str, name: str) -> None:
    """A tag, or a bird that was merged in, becomes a bird of its own again."""
    if name == bird or Names(change.connection)(name) != bird:
        raise RinglessError(f"{name} is not another name or tag of {bird}")
    change.set(schema.aliases, {"name": name}, None)


def split_off_media(change: Change, bird: str, other: str, days: tuple[date, date], stations: Collection[str]) -> int:
    """Its labelled pictures and calls of those days become the other bird's. Reads stay with their tag."""
    spellings, pictures, sounds = Names(change.connection).spellings(bird), schema.pictures, schema.sounds
    by_tag = schema.labels.c.individual.is_(None) & pictures.c.tag.in_(spellings) & TAG_STAYED
    count = 0
    for table, labels, more in ((pictures, schema.labels, by_tag), (sounds, schema.call_labels, False)):
        query = (
            select(table.c.id)
            .outerjoin(labels)
            .where(labels.c.individual.in_(spellings) | more, table.c.day.between(*days))
        )
        ids = change.connection.scalars(query.where(table.c.station.in_(stations)) if stations else query).all()
        label(change, labels, ids, other)
        count += len(ids)
    if not count or bird == other:
        raise RinglessError(f"{bird} has no labelled pictures or calls there and then that could be {other}'s")
    return count
