"""What can be done to a bird."""

from datetime import date
from urllib.parse import urlencode

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ringless_server.curation import birds as curation
from ringless_server.curation.changes import Change
from ringless_server.evidence.names import Names
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body, FromPage, OptionalDay, refuse_if_stale
from ringless_server.web.views.birds import Bird, facts_of
from ringless_server.web.views.birds import bird as bird_page
from ringless_shared.errors import RinglessError
from ringless_shared.records import Name

router = APIRouter(tags=["birds"])


class OfBird(FromPage):
    bird: Name


class Particulars(OfBird):
    """Those that are left out stay as they are."""

    ring: str | None = Field(None, max_length=200)
    sex: str | None = Field(None, max_length=200)
    species: str | None = Field(None, max_length=200)
    notes: str | None = Field(None, max_length=2000)
    ringed: OptionalDay = None
    died: OptionalDay = None


class Merge(OfBird):
    into: Name


class Rename(OfBird):
    name: Name


class NewTag(OfBird):
    """With `replaces`, the dates are those of the bird's tag of that number, counted from 0 as its page lists them."""

    tag: Name
    first: OptionalDay = None
    last: OptionalDay = None
    replaces: int | None = Field(None, ge=0)


class TestTag(Body):
    tag: Name
    is_test: bool = True


class Split(OfBird):
    """Either `name`, one of its tags or former names; or `to`, another bird, with its days and stations."""

    name: Name | None = None
    to: Name | None = None
    since: date | None = None
    until: date | None = None
    stations: list[Name] = []


class MergePreview(BaseModel):
    """`outcome` says what the merge would join or, if it is not `possible`, why not."""

    bird: Bird
    into: Bird
    outcome: str
    possible: bool


def _as_shown(dashboard: Dashboard, change: Change, given: OfBird, *only: str) -> str:
    """The bird, provided that it is still as the page showed it."""
    if (bird := change.names(given.bird)) not in dashboard.snapshot.overview.birds:
        raise RinglessError(f"there is no bird called {given.bird}")
    refuse_if_stale(given.shown_of(*only) if only else given.shown, facts_of(change.names, bird))
    return bird


def _done(change: Change, bird: str) -> Done:
    text = change.text if change.number else "Nothing needed changing"
    return Done(text=text, change=change.number, page=f"/bird?{urlencode({'name': bird})}")


@router.post("/api/birds/describe")
def describe(given: Particulars, dashboard: TheDashboard, author: Author) -> Done:
    """Set a bird's ring, sex, species, notes, or dates of ringing and death."""
    edits = given.edits_among(given.model_dump(exclude={"bird", "shown"}, exclude_unset=True))
    with dashboard.changing(author, wait=bool({"ringed", "died"} & set(edits))) as change:
        curation.describe(change, bird := _as_shown(dashboard, change, given, "name", *edits), edits)
        change.text = f"Changed the particulars of {bird}"
    return _done(change, bird)


@page(router, "merge")
def merge_preview(dashboard: TheDashboard, bird: Name, into: Name) -> MergePreview:
    """What merging two birds would join. Both must exist, so a typing mistake joins nothing."""
    with dashboard.study.store.connect() as connection:
        names = Names(connection)
        other = curation.bird_named(Change(connection), into, dashboard.snapshot.overview.birds)
    first, second = bird_page(dashboard, bird), bird_page(dashboard, other)
    try:
        outcome, possible = curation.merge_preview(names, first.name, second.name), True
    except RinglessError as error:
        outcome, possible = str(error), False
    return MergePreview(bird=first, into=second, outcome=outcome, possible=possible)


@router.post("/api/birds/merge")
def merge(given: Merge, dashboard: TheDashboard, author: Author) -> Done:
    """Make two birds one. Into a new name, this renames a bird."""
    with dashboard.changing(author) as change:
        known, names = dashboard.snapshot.overview.birds, change.names
        bird, into = (
            _as_shown(dashboard, change, given, "name", "other_names"),
            curation.spelling(change, given.into, known),
        )
        if "outcome" in given.shown:
            other = names(into)
            now = {"outcome": curation.merge_preview(names, bird, other), "into": facts_of(names, other)["other_names"]}
            refuse_if_stale(given.shown_of("outcome", "into"), now)
        joins = names(into) != bird and names(into) in known
        curation.merge(change, bird, into)
        change.text = f"Merged {bird} into {names(into)}" if joins else f"Renamed {bird} to {into}"
    return _done(change, names(into))


@router.post("/api/birds/rename")
def rename(given: Rename, dashboard: TheDashboard, author: Author) -> Done:
    """Give a bird another name. One that another bird has is refused."""
    with dashboard.changing(author) as change:
        name = curation.rename(change, bird := _as_shown(dashboard, change, given), given.name)
        change.text = f"Renamed {bird} to {name}"
    return _done(change, name)


@router.post("/api/birds/tag")
def tag(given: NewTag, dashboard: TheDashboard, author: Author) -> Done:
    """Give a bird another tag, as when it has lost one, or correct the dates of one that it has."""
    with dashboard.changing(author) as change:
        bird = _as_shown(dashboard, change, given)
        if given.replaces is None:
            change.text = f"Gave {bird} the tag {curation.give_tag(change, bird, given.tag, given.first, given.last)}"
        elif (periods := change.names.tags_of(bird)[given.replaces :]) and periods[0].tag == given.tag:
            curation.redate_tag(change, periods[0], given.first, given.last)
            change.text = f"Changed the dates of {bird}'s tag {given.tag}"
        else:
            raise RinglessError(f"{given.tag} is not tag number {given.replaces} of {bird}")
    return _done(change, bird)


@router.post("/api/birds/test-tag")
def test_tag(given: TestTag, dashboard: TheDashboard, author: Author) -> Done:
    """Say that a tag is for testing readers, so that it counts as no bird; or that it is not."""
    with dashboard.changing(author) as change:
        tag = curation.mark_test_tag(change, given.tag, given.is_test)
        change.text = f"Marked {tag} as {'a' if given.is_test else 'no longer a'} test tag"
    return Done(text=change.text, change=change.number, page="/birds")


@router.post("/api/birds/split")
def split(given: Split, dashboard: TheDashboard, author: Author) -> Done:
    """Part two birds that were taken for one."""
    if bool(given.name) == bool(given.to) or (given.to and not (given.since or given.until or given.stations)):
        raise RinglessError("give either a tag or name to split off, or another bird with its days or stations")
    with dashboard.changing(author) as change:
        bird = _as_shown(dashboard, change, given)
        if other := given.name:
            curation.split_off_name(change, bird, other)
            change.text = f"Split {other} off from {bird}"
        else:
            other = curation.bird_named(change, str(given.to), dashboard.snapshot.overview.birds)
            days = given.since or date.min, given.until or date.max
            count = curation.split_off_media(change, bird, other, days, given.stations)
            change.text = f"Moved {count} pictures and calls, and the visits of those days, from {bird} to {other}"
    return _done(change, bird if bird in dashboard.snapshot.overview.birds else other)
