"""The best answers to the review queue's questions, as `ringless suggest` leaves them for the review page."""

import hashlib
from pathlib import Path
from typing import Literal

from ringless_server.curation.questions import Kind
from ringless_server.inference.best.cache import cache_of
from ringless_server.study.folder import Study
from ringless_shared.frozen import Frozen

KINDS: tuple[Kind, ...] = ("disagreement", "threshold", "stranger")
"""Of the questions that ask who is in some pictures."""


class Match(Frozen):
    """`picture` is a JPEG in base64: the bird in question beside this one, with lines between shared `spots`."""

    name: str
    probability: float
    spots: int
    picture: str


class Suggestion(Frozen):
    """`matches` are the likeliest first. There are none if the bundle trained on these pictures, or finds no bird."""

    format: Literal[1] = 1
    bundle: str
    individual: str | None = None
    matches: list[Match] = []


def suggestions_folder(study: Study) -> Path:
    return cache_of(study).with_name("suggestions")


def suggestion_file(study: Study, question: str) -> Path:
    return suggestions_folder(study) / f"{hashlib.sha256(question.encode()).hexdigest()[:32]}.json"


def read_suggestion(study: Study, question: str) -> Suggestion | None:
    try:
        return Suggestion.model_validate_json(suggestion_file(study, question).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
