"""`ringless import birds`: a ringing list, which says which tags and ring are whose, and when."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from pathlib import Path

from sqlalchemy import select

from ringless_server.curation.birds import bird_named, describe, give_tag, mark_test_tag, rename
from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.names import Names, folded, folded_ring
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.ringing_list import RingingRow, read_ringing_list
from ringless_server.imports.run import DEFAULTS, ImportOptions, ImportRun, importing
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.tag_spellings import read_tags, whole_tag

_AGREED = {"name": "name", "sex": "sex", "species": "species", "ringed": "ringing date", "died": "date of death"}
"""What all of a bird's rows must agree on."""


@dataclass
class _Bird:
    """The rows of one ring, or of one name or tag where there is no ring. `tags` has when it wore each."""

    rows: list[RingingRow] = field(default_factory=list)
    tags: dict[str, list[tuple[date, date]]] = field(default_factory=dict)

    def value(self, name: str) -> str | date | None:
        return next(filter(None, (getattr(row, name) for row in self.rows)), None)

    @property
    def lines(self) -> str:
        return f"line{'s' if self.rows[1:] else ''} {', '.join(str(row.line) for row in self.rows[:20])}"

    @property
    def first_day(self) -> date:
        return min((first for periods in self.tags.values() for first, _ in periods), default=date.min)


def known_tags(names: Names) -> set[str]:
    """Those that are listed, which tell what a damaged tag was."""
    return {name for name in (*names.links, *names.stated, *names.periods, *names.test_tags) if whole_tag(name)}


def repair_notes(repaired: dict[str, str]) -> list[str]:
    return [f"Repaired the tag {text}, which a spreadsheet had made of {tag}." for text, tag in repaired.items()]


def _read_tags(run: ImportRun, path: Path, rows: list[RingingRow]) -> dict[str, str]:
    texts, known = {text for row in rows for text in row.tags}, known_tags(Names(run.connection))
    if not all(map(whole_tag, texts)):
        known.update(run.connection.scalars(select(schema.reads.c.tag).distinct()))
    tags, repaired, refused = read_tags(texts, known)
    run.account.notes += repair_notes(repaired)
    run.account.rows_left_out += [
        f"{path}, line {row.line}: {refused[text]}" for row in rows for text in row.tags if text in refused
    ]
    return tags


def _group(rows: list[RingingRow], tags: dict[str, str]) -> tuple[list[_Bird], list[RingingRow]]:
    """The birds, and the rows that say of no bird. A row with no ring goes with the one ring of its name, or tag."""

    def own_keys(row: RingingRow) -> list[str]:
        named = [f"name {folded(row.name)}"] if any(map(str.isalnum, row.name)) else []
        return named + [f"tag {tags[text]}" for text in row.tags if text in tags]

    def ring_key(row: RingingRow) -> str | None:
        return f"ring {folded_ring(row.ring)}" if any(map(str.isalnum, row.ring)) else None

    owners = defaultdict(set)
    for row in rows:
        if owner := ring_key(row) or next((key for key in own_keys(row) if key.startswith("name")), None):
            for other in set(own_keys(row)) - {owner}:
                owners[other].add(owner)
    birds, nameless = defaultdict[str, _Bird](_Bird), []
    for row in rows:
        key = ring_key(row) or next(iter(own_keys(row)), None)
        while key and len(owners.get(key, ())) == 1:
            (key,) = owners[key]
        if key:
            birds[key].rows.append(row)
        else:
            nameless.append(row)
    return list(birds.values()), nameless


def _drop_contradictions(bird: _Bird) -> Iterator[tuple[int, str]]:
    """Yields each line that is left out, and why. What most rows say stands, and in a tie what the first says."""
    for name, word in _AGREED.items():
        stated = [(row, folded(str(value))) for row in bird.rows if (value := getattr(row, name))]
        for usual, _ in Counter(value for _, value in stated).most_common(1):
            agreed = next(row for row, value in stated if value == usual)
            odd = {row.line: row for row, value in stated if value != usual}
            bird.rows = [row for row in bird.rows if row.line not in odd]
            for line, row in odd.items():
                yield line, f"its {word} is {getattr(row, name)}, and line {agreed.line} has {getattr(agreed, name)}"


def _date_tags(bird: _Bird, tags: dict[str, str]) -> None:
    """A row with no dates, as at a recapture, adds nothing to a tag that another row has dated."""
    periods = defaultdict[str, set[tuple[date, date]]](set)
    for row in bird.rows:
        for text in (text for text in row.tags if text in tags):
            dated = text in row.dated_tags and (row.tag_from or row.tag_until)
            periods[tags[text]] |= {(row.tag_from or date.min, row.tag_until or date.max)} if dated else set()
    for tag, stated in periods.items():
        joined = bird.tags[tag] = []
        for first, last in sorted(stated) or [(date.min, date.max)]:
            if joined and first <= joined[-1][1]:
                ends = {last, joined[-1][1]} - {date.max}
                joined[-1] = (
                    max(first, joined[-1][0]) if joined[-1][0] == date.min else joined[-1][0],
                    max(ends, default=date.max),
                )
            else:
                joined.append((first, last))


def _contested_tags(birds: list[_Bird], names: Names) -> dict[int, str]:
    """By the bird's place, a tag that the list has on another bird at the same time.

    A tag that passes from bird to bird is on each from its ringing until its death, unless its own dates are stated.
    """
    wearers = defaultdict(list)
    for place, bird in enumerate(birds):
        for tag in bird.tags:
            wearers[tag].append(place)
    contested = dict[int, str]()
    for tag, places in wearers.items():
        if len(places) == 1 and len(names.periods.get(tag, ())) < 2:
            continue
        worn = []
        for place in places:
            ringed, died = (birds[place].value(name) for name in ("ringed", "died"))
            birds[place].tags[tag] = [
                (
                    ringed if isinstance(ringed, date) and first == date.min else first,
                    died if isinstance(died, date) and last == date.max else last,
                )
                for first, last in birds[place].tags[tag]
            ]
            worn += [(first, last, place) for first, last in birds[place].tags[tag]]
        if any(later[0] <= earlier[1] for earlier, later in pairwise(sorted(worn))):
            contested |= dict.fromkeys(places, tag)
    return contested


def _find(change: Change, bird: _Bird) -> str:
    """A bird keeps a name that a person gave it. A new one is called by its name in the list, else its ring or tag."""
    names, name, ring = change.names, str(bird.value("name") or ""), str(bird.value("ring") or "")
    ringed = names.with_ring(ring) if ring else None
    if name and ringed and names(whole_tag(name) or name) != ringed:
        if folded_ring(ringed) != folded_ring(ring) and not whole_tag(ringed):
            raise RinglessError(f"ring {ring} is {ringed}'s, not {name}'s. Rename or merge on the bird's page.")
        return rename(change, ringed, name)
    if name or ringed:
        return ringed or bird_named(change, name)
    undated = (tag for tag, periods in bird.tags.items() if periods == [(date.min, date.max)] or not ring)
    owner = next((names(tag) for tag in undated if names(tag) != tag), None)
    if owner and not (ring and names.particulars(owner).ring):
        return owner
    return bird_named(change, ring or next(iter(bird.tags)))


def _take(change: Change, bird: _Bird, replace: bool) -> None:
    name = _find(change, bird)
    held, given = change.names.particulars(name), {}
    for column, word in _AGREED.items():
        if column != "name" and (value := bird.value(column)):
            old = getattr(held, column)
            if old and folded(str(old)) != folded(str(value)) and not replace:
                raise RinglessError(f"{name}'s {word} is {old} in the study, not {value}. --replace takes the list's.")
            given[column] = value if replace else old or value
    kept = "" if replace else held.notes or ""
    if notes := [note for note in dict.fromkeys(row.notes for row in bird.rows) if note and note not in kept]:
        given["notes"] = " ".join([kept, *notes])
    if ring := bird.value("ring"):
        given["ring"] = ring
    describe(change, name, given, replace_ring=False)
    for tag, periods in bird.tags.items():
        worn = {(period.first, period.last) for period in change.names.tags_of(name) if period.tag == tag}
        for first, last in (period for period in periods if period not in worn):
            give_tag(change, name, tag, None if first == date.min else first, None if last == date.max else last)


def import_birds(study: Study, path: Path, replace: bool = False, options: ImportOptions = DEFAULTS) -> Account:
    """A row that contradicts another is left out. So is one that contradicts the study, unless `replace`."""
    with importing(study, "birds", [path], options) as run:
        account, rows = run.account, read_ringing_list(run, path)
        tags, left_out = _read_tags(run, path, rows), account.rows_left_out
        birds, nameless = _group([row for row in rows if not row.is_test], tags)
        left_out += [f"{path}, line {row.line}: it has no tag, ring or name" for row in nameless]
        for bird in birds:
            left_out += [f"{path}, line {line}: {why}" for line, why in _drop_contradictions(bird)]
            _date_tags(bird, tags)
        test_tags = set()
        with run.step() as change:
            contested = _contested_tags(birds, change.names)
            for place, bird in sorted(enumerate(birds), key=lambda placed: placed[1].first_day):
                edits = len(change.edits)
                try:
                    if place in contested:
                        raise RinglessError(
                            f"the list gives tag {contested[place]} to more than one bird at a time. "
                            "The columns tag_from and tag_until say when each had it."
                        )
                    with change.attempt():
                        _take(change, bird, replace)
                    account.count(len(change.edits) > edits)
                except RinglessError as error:
                    left_out.append(f"{path}, {bird.lines}: {error}")
            for line, tag in (
                (row.line, tags[text]) for row in rows if row.is_test for text in row.tags if text in tags
            ):
                try:
                    test_tags.add(mark_test_tag(change, tag))
                except RinglessError as error:
                    left_out.append(f"{path}, line {line}: {error}")
        if test_tags:
            account.notes.append(f"These are test tags, whose reads count as no bird's: {some_of(test_tags)}.")
        elif not account.added + account.already:
            account.failure = f"no row of {path} could be used" if rows else f"{path} lists no birds"
        return account
