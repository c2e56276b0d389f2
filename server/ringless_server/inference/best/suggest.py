"""`ringless suggest`: working out the best answer to each question that waits in the review queue."""

import base64
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel
from sqlalchemy import select

from ringless_models.matching.matcher import SharedSpots
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.pictures import open_picture, to_jpeg
from ringless_models.vision.preprocessing import shrink
from ringless_server.curation.review import queue
from ringless_server.db import schema
from ringless_server.inference.best.recogniser import BestRecogniser, Examined, as_probabilities
from ringless_server.inference.best.suggestions import (
    KINDS,
    Match,
    Suggestion,
    read_suggestion,
    suggestion_file,
    suggestions_folder,
)
from ringless_server.parallel import in_order
from ringless_server.progress import progress, say
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.records import Box

_MOST_OF_A_KIND = 200
_PICTURES_A_QUESTION = 4
_MATCHES = 3
_LEAST_SHOWN = 0.02
_SIDE = 360
_MOST_LINES = 30


class _Asked(BaseModel):
    id: str
    box: Box | None


class _Facts(BaseModel):
    """What matters here of a question, or of one of a stranger's visits."""

    pictures: list[_Asked] = []
    visits: list["_Facts"] = []


def _side_by_side(asked: Image.Image, reference: Image.Image, shared: SharedSpots) -> Image.Image:
    left, right = shrink(asked, _SIDE, _SIDE), shrink(reference, _SIDE, _SIDE)
    pair = Image.new("RGB", (left.width + right.width, max(left.height, right.height)))
    pair.paste(left)
    pair.paste(right, (left.width, 0))
    pen = ImageDraw.Draw(pair, "RGBA")
    ends = np.stack([shared.here * _SIDE, shared.there * _SIDE + left.width], 1)
    for here, there in ends[:: 1 + len(ends) // _MOST_LINES]:
        pen.line((here.real, here.imag, there.real, there.imag), (255, 235, 0, 110))
    for place in ends.ravel():
        pen.circle((place.real, place.imag), 3, outline="yellow")
    return pair


def _examine(study: Study, recogniser: BestRecogniser, asked: _Asked) -> Examined | None:
    """The bird that the question points at."""
    pictures = schema.pictures.c
    with study.store.connect() as connection:
        row = connection.execute(select(pictures.path, pictures.cropped).where(pictures.id == asked.id)).first()
    if row is None:
        return None
    try:
        birds = list(recogniser.examine(open_picture(study.media / row.path), row.cropped))
    except RinglessError as error:
        say(f"Skipped: {error}")
        return None
    if len(birds) < 2 or asked.box is None:
        return birds[0] if len(birds) == 1 else None
    shares = overlaps(asked.box, [bird.sighting.box for bird in birds])[0]
    return birds[shares.argmax()] if shares.max() >= 0.3 else None


def _match(recogniser: BestRecogniser, examined: list[Examined], name: str, probability: float) -> Match | None:
    matcher = recogniser.references.matcher
    pairs = [(bird.crop, shared) for bird in examined if (shared := matcher.closest_picture(bird.comparison, name))]
    if not pairs:
        return None
    crop, shared = max(pairs, key=lambda pair: len(pair[1].here))
    drawn = to_jpeg(_side_by_side(crop, recogniser.references.crop(shared.reference), shared), 85)
    return Match(name=name, probability=probability, spots=len(shared.here), picture=base64.b64encode(drawn).decode())


def _suggestion(study: Study, recogniser: BestRecogniser, facts: _Facts) -> Suggestion:
    assert recogniser.gallery
    pictures = [picture for visit in facts.visits or [facts] for picture in visit.pictures]
    # A reference picture would only match itself, under the very label that is in question.
    if {picture.id for picture in pictures} & set(recogniser.references.pictures):
        return Suggestion(bundle=recogniser.name)
    some = pictures[:: max(1, -(-len(pictures) // _PICTURES_A_QUESTION))]
    examined = [bird for picture in some if (bird := _examine(study, recogniser, picture))]
    if not examined:
        return Suggestion(bundle=recogniser.name)
    scores = np.mean([bird.sighting.scores for bird in examined], 0)
    probabilities, likeliest = as_probabilities(scores), np.argsort(-scores)[:_MATCHES].tolist()
    matches = (
        _match(recogniser, examined, recogniser.gallery.names[place], float(probabilities[place]))
        for place in likeliest
        if place == likeliest[0] or probabilities[place] >= _LEAST_SHOWN
    )
    individual = recogniser.gallery.verdict(scores).individual
    return Suggestion(bundle=recogniser.name, individual=individual, matches=list(filter(None, matches)))


def suggest(study: Study, bundle: Path) -> int:
    """Returns how many questions were new to this bundle. Answers to questions that have gone are deleted."""
    recogniser = BestRecogniser(study, bundle)
    if recogniser.sight is None:
        raise RinglessError(f"bundle {bundle.name} has no sight model. Run `ringless retrain`.")
    with study.store.connect() as connection:
        questions = [question for kind in KINDS for question in queue(connection, kind, 0, _MOST_OF_A_KIND)]
    suggestions_folder(study).mkdir(parents=True, exist_ok=True)
    for file in set(suggestions_folder(study).glob("*.json")) - {suggestion_file(study, row.id) for row in questions}:
        file.unlink(missing_ok=True)
    due = {
        question.id: _Facts.model_validate(question.facts)
        for question in questions
        if (earlier := read_suggestion(study, question.id)) is None or earlier.bundle != recogniser.name
    }

    def work_out(question: str) -> None:
        suggestion = _suggestion(study, recogniser, due[question])
        durable.write(suggestion_file(study, question), suggestion.model_dump_json().encode())

    if due and recogniser.gallery:
        list(in_order(work_out, progress(due, "Working out the best answers", len(due))))
    return len(due)
