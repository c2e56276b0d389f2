"""Which browser has which question on its screen, so that two reviewers are not asked the same one."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from ringless_server.curation.review import Answer

_SECONDS = 300
_ANSWERS_KEPT = 10_000


class GivenAnswer(NamedTuple):
    author: str
    given: Answer
    text: str


class Reservations:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_browser: dict[str, tuple[str, float]] = {}
        self._answers: dict[str, GivenAnswer] = {}

    def __len__(self) -> int:
        return len(self._by_browser)

    def take(self, browser: str, questions: Sequence[str]) -> int:
        """Reserves the first of them that no other browser holds, and returns how many came before it."""
        with self._lock:
            now = time.monotonic()
            self._by_browser = {
                other: (question, until)
                for other, (question, until) in self._by_browser.items()
                if other != browser and until > now
            }
            held = {question for question, _ in self._by_browser.values()}
            for index, question in enumerate(questions):
                if question not in held:
                    self._by_browser[browser] = question, now + _SECONDS
                    return index
            return len(questions)

    def answered(self, question: str, answer: GivenAnswer) -> None:
        """Remembered for whoever has the question on an old page."""
        with self._lock:
            self._answers[question] = answer
            if len(self._answers) > _ANSWERS_KEPT:
                del self._answers[next(iter(self._answers))]

    def answer_to(self, question: str) -> GivenAnswer | None:
        return self._answers.get(question)
