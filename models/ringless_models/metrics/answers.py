"""How a gallery answered pictures or calls that it did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.metrics.rate import Rate
from ringless_models.splits import Origins


@dataclass(frozen=True)
class Embedded:
    """`plain` has a row for each picture or call. `moved` has, by row, the call under another site's background."""

    plain: np.ndarray
    moved: dict[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Answers:
    """`rows` says which picture or call each answer is for. `rivals` is the best score among the other birds."""

    rows: np.ndarray
    moved: np.ndarray
    individuals: np.ndarray
    days: np.ndarray
    nearest: np.ndarray
    scores: np.ndarray
    rivals: np.ndarray

    @classmethod
    def of(cls, gallery: Gallery, embedded: Embedded, origins: Origins, which: np.ndarray) -> "Answers":
        plain, moved = np.flatnonzero(which), [row for row in embedded.moved if which[row]]
        rows, names = np.array([*plain, *moved], int), np.array(gallery.names)
        scores = gallery.scores(np.vstack([embedded.plain[plain], *(embedded.moved[row] for row in moved)]))
        individuals = origins.individuals[rows]
        rivals = np.where(individuals[:, None] == names, -1, scores).max(1)
        is_moved = np.arange(len(rows)) >= len(plain)
        return cls(rows, is_moved, individuals, origins.days[rows], names[scores.argmax(1)], scores.max(1), rivals)

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> "Answers":
        return Answers(*(getattr(self, column.name)[which] for column in fields(self)))

    @property
    def right(self) -> np.ndarray:
        return self.nearest == self.individuals

    @property
    def as_recorded(self) -> "Answers":
        return self[~self.moved]

    @property
    def hardest(self) -> "Answers":
        """An answer for each row: under another background where there is one, so that knowing the place is no help."""
        return self[self.moved | ~np.isin(self.rows, self.rows[self.moved])]

    def rate(self, hits: np.ndarray) -> Rate:
        return Rate.by_bird_and_day(hits, self.individuals, self.days)

    @property
    def top1(self) -> Rate:
        return self.rate(self.right)
