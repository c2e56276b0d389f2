"""The review page."""

import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import select

from ringless_server.curation import review as curation
from ringless_server.curation.changes import note
from ringless_server.curation.questions import Kind
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.inference.best import BEST
from ringless_server.inference.best.suggestions import KINDS, Suggestion, read_suggestion, suggestions_folder
from ringless_server.monitoring.overview import BirdTotals
from ringless_server.registry.bundles import newest_bundle
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.jobs import Job
from ringless_server.web.reservations import GivenAnswer
from ringless_server.web.routing import Author, Browser, Done, TheDashboard, Visitor, page
from ringless_server.web.stale import Stale
from ringless_server.web.views.birds import Portrait, Song, spaced
from ringless_shared.errors import RinglessError
from ringless_shared.records import UNKNOWN

router = APIRouter(tags=["review"])

_SECONDS_BETWEEN_JOBS = 300


class Candidate(BaseModel):
    name: str
    why: str
    portraits: list[Portrait] = Field(serialization_alias="looks")
    songs: list[Song]


class Question(BaseModel):
    """`facts` has its `pictures`, `visits`, `sound` or `boxes`, and what the model `said`.

    `best` is the server's best answer for its pictures, once `ringless suggest` has worked that out.
    """

    id: str
    kind: Kind
    station: str
    facts: dict[str, JsonValue]
    candidates: list[Candidate]
    best: Suggestion | None


class Review(BaseModel):
    questions: list[Question]
    waiting: dict[str, int]
    kind: Kind | None
    skip: int
    with_others: int
    """How many questions before these are on other reviewers' screens."""

    strangers: Job | None
    suggesting: Job | None


def _best_answer(dashboard: Dashboard, question: str, names: Names) -> Suggestion | None:
    """With the birds' present names."""
    if (best := read_suggestion(dashboard.study, question)) is None:
        return None
    matches = [match.model_copy(update={"name": names(match.name)}) for match in best.matches]
    return best.model_copy(update={"individual": best.individual and names(best.individual), "matches": matches})


def _keep_suggesting(dashboard: Dashboard, questions: list[Question]) -> None:
    """The first run downloads a network and takes minutes, so a person starts that. Later ones start by themselves."""
    last = dashboard.jobs.newest("suggest")
    if not suggestions_folder(dashboard.study).exists() or (last and time.time() - last.utc < _SECONDS_BETWEEN_JOBS):
        return
    answered_by = {question.best.bundle if question.best else None for question in questions if question.kind in KINDS}
    if (bundle := newest_bundle(dashboard.study)) and answered_by - {bundle.name + BEST}:
        with suppress(RinglessError):  # One is still running.
            suggest(dashboard, "Ringless")


@page(router, "review")
def review(
    dashboard: TheDashboard,
    browser: Browser,
    kind: Kind | None = None,
    skip: Annotated[int, Query(ge=0, le=10**6)] = 0,
    most: Annotated[int, Query(ge=1, le=100)] = 2,
) -> Review:
    """The questions whose answers would teach most."""
    birds, questions = dashboard.snapshot.overview.birds, []
    with dashboard.study.store.connect() as connection:
        names, rows = Names(connection), curation.queue(connection, kind, skip, most + len(dashboard.reservations))
    with_others = dashboard.reservations.take(browser, [row.id for row in rows]) if browser else 0
    for row in rows[with_others:][:most]:
        facts, candidates = row.facts, dict[str, Candidate]()
        best = _best_answer(dashboard, row.id, names)
        # The best answer's birds come last, so that no key changes its meaning under a reviewer's finger.
        for name in [*facts.get("candidates", []), *(match.name for match in (best.matches if best else []))]:
            own, by_ear = birds.get(bird := names(name)) or BirdTotals(), "sound" in facts
            why = (
                "by its tag"
                if name == facts.get("tag")
                else "by the model"
                if name == facts.get("said")
                else "by the best answer"
                if best and bird == best.individual
                else "a near match"
            )
            # A bird is not shown beside the very picture that is in question.
            asked = {facts.get("sound"), *(picture["id"] for picture in facts.get("pictures", []))}
            examples = {
                day: kept for day, kept in (own.songs if by_ear else own.portraits).items() if kept["id"] not in asked
            }
            portraits = [] if by_ear else [Portrait(**example) for example in spaced(examples, 4)]
            songs = [Song(**example) for example in spaced(examples, 2)] if by_ear else []
            candidates.setdefault(bird, Candidate(name=bird, why=why, portraits=portraits, songs=songs))
        facts["said"] = names(facts.get("said") or UNKNOWN)
        questions.append(
            Question(
                id=row.id, kind=row.kind, station=row.station, facts=facts, candidates=[*candidates.values()], best=best
            )
        )
    if browser:
        _keep_suggesting(dashboard, questions)
    return Review(
        questions=questions,
        waiting=dashboard.snapshot.queue,
        kind=kind,
        skip=skip,
        with_others=with_others,
        strangers=dashboard.jobs.newest("strangers"),
        suggesting=dashboard.jobs.newest("suggest"),
    )


def _too_late(dashboard: Dashboard, question: str, given: curation.Answer, author: str) -> Stale:
    """The first answer stands. Another opinion is kept in the record of changes, for someone to weigh."""
    first = dashboard.reservations.answer_to(question)
    refusal = f"that question has been answered already{f' by {first.author} ({first.text})' if first else ''}."
    opinion = given.individual or given.kind or (given.boxes is not None and f"{len(given.boxes)} boxes")
    if not opinion or (first and first.given == given):
        return Stale(refusal)
    about = f"“{first.text}”" if first else "a question that was no longer open"
    note(dashboard.study, author, f"Answered {opinion}, as a second opinion on {about}")
    return Stale(f"{refusal} Your answer is kept under Changes, as a second opinion.")


@router.post("/api/review/{question}")
def answer(question: str, given: curation.Answer, dashboard: TheDashboard, visitor: Visitor) -> Done:
    """Answer a question. The next retrain uses the answer."""
    author = visitor.name
    with dashboard.changing(author, wait=False) as change:
        questions = schema.doubts.c
        is_asked = change.connection.scalar(select(questions.id).where(questions.id == question))
        if is_open := is_asked and not change.get(schema.reviewed, id=question):
            curation.answer(dashboard.study, change, question, given, dashboard.snapshot.overview.birds)
            dashboard.reservations.answered(question, GivenAnswer(author, given, change.text))
    if not is_open:
        raise _too_late(dashboard, question, given, author)
    link = None if given.boxes is None else f"/picture?id={question}"
    return Done(text=change.text, change=change.number, link=link)


@router.post("/api/strangers")
def strangers(dashboard: TheDashboard, author: Author) -> Job:
    """Look for untagged birds that keep coming back, and put them in the queue."""
    return dashboard.jobs.start("strangers", [], author, "Looking for repeat strangers")


@router.post("/api/suggest")
def suggest(dashboard: TheDashboard, author: Author) -> Job:
    """Work out the server's best answer to the questions about pictures."""
    job = dashboard.jobs.start("suggest", [], author, "Working out the best answers")
    dashboard.jobs.delete_older("suggest", 3)
    return job
