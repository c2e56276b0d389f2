"""The review page, and the record of changes."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, JsonValue

from ringless_server.curation import changes as record
from ringless_server.curation import review as curation
from ringless_server.curation.questions import Kind
from ringless_server.evidence.names import Names
from ringless_server.monitoring.overview import BirdTotals
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.views.birds import Portrait, Song, spaced
from ringless_shared.records import UNKNOWN

router = APIRouter(tags=["review"])


class Candidate(BaseModel):
    name: str
    why: str
    portraits: list[Portrait] = Field(serialization_alias="looks")
    songs: list[Song]


class Question(BaseModel):
    """`facts` has its `pictures`, `visits`, `sound` or `boxes`, and what the model `said`."""

    id: str
    kind: Kind
    station: str
    facts: dict[str, JsonValue]
    candidates: list[Candidate]


class Review(BaseModel):
    questions: list[Question]
    waiting: dict[str, int]
    kind: Kind | None
    skip: int
    strangers: Job | None


class Change(BaseModel):
    number: int
    utc: float
    author: str
    text: str
    undone_by: str | None


class Changes(BaseModel):
    changes: list[Change]


@page(router, "review")
def review(
    dashboard: TheDashboard,
    kind: Kind | None = None,
    skip: Annotated[int, Query(ge=0, le=10**6)] = 0,
    most: Annotated[int, Query(ge=1, le=100)] = 2,
) -> Review:
    """The questions whose answers would teach most."""
    birds, questions = dashboard.snapshot.overview.birds, []
    with dashboard.study.store.connect() as connection:
        names, rows = Names(connection), curation.queue(connection, kind, skip, most)
    for row in rows:
        facts, candidates = row.facts, dict[str, Candidate]()
        for name in facts.get("candidates", []):
            own, by_ear = birds.get(bird := names(name)) or BirdTotals(), "sound" in facts
            why = (
                "by its tag"
                if name == facts.get("tag")
                else "by the model"
                if name == facts.get("said")
                else "a near match"
            )
            # A bird is not shown beside the very picture that is in question.
            asked = {facts.get("sound"), *(picture["id"] for picture in facts.get("pictures", []))}
            examples = {
                day: kept for day, kept in (own.songs if by_ear else own.looks).items() if kept["id"] not in asked
            }
            portraits = [] if by_ear else [Portrait(**example) for example in spaced(examples, 4)]
            songs = [Song(**example) for example in spaced(examples, 2)] if by_ear else []
            candidates.setdefault(bird, Candidate(name=bird, why=why, portraits=portraits, songs=songs))
        facts["said"] = names(facts.get("said") or UNKNOWN)
        questions.append(
            Question(id=row.id, kind=row.kind, station=row.station, facts=facts, candidates=list(candidates.values()))
        )
    job = next(iter(dashboard.jobs.latest("strangers")), None)
    return Review(questions=questions, waiting=dashboard.snapshot.queue, kind=kind, skip=skip, strangers=job)


@router.post("/api/review/{question}")
def answer(question: str, given: curation.Answer, dashboard: TheDashboard, author: Author) -> Done:
    """Answer a question. The next retrain uses the answer."""
    with dashboard.changing(author, wait=False) as change:
        curation.answer(dashboard.study, change, question, given, dashboard.snapshot.overview.birds)
    return Done(text=change.text, change=change.number)


@router.post("/api/strangers")
def strangers(dashboard: TheDashboard, author: Author) -> Job:
    """Look for untagged birds that keep coming back, and put them in the queue."""
    return dashboard.jobs.start("strangers", [], author, "Looking for repeat strangers")


@page(router, "changes")
def changes(dashboard: TheDashboard, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None) -> Changes:
    """The 50 latest, or those `before` a number."""
    with dashboard.study.store.connect() as connection:
        return Changes(changes=[Change(**row._asdict()) for row in record.latest_changes(connection, 50, before)])


@router.post("/api/changes/{number}/undo")
def undo(number: int, dashboard: TheDashboard, author: Author) -> Done:
    """Take a change back."""
    text = record.undo(dashboard.study, number, author)
    dashboard.refresh()
    return Done(text=f"Undid: {text}")
