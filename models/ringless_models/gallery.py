"""The known individuals, and the threshold below which a bird is `unknown`."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ringless_models.adequacy import log_odds, scaled, scaling
from ringless_shared.io import durable
from ringless_shared.records import NOT_OURS, UNKNOWN, Verdict

NEVER = 2.0
"""A threshold that no score reaches."""

HELD_BACK = "held-back-"
"""Before a gallery's file name: the one that has yet to take in the validation days, for testing on those."""

HALF_LIFE_DAYS = 30
_MOST_PER_BIRD = 32
_NEIGHBOURS = 3
_DIMENSIONS = 256
_SHORTLIST = 100
_PRIOR_CALLS = 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Gallery:
    """`vectors` holds `counts[i]` rows for `names[i]`, in order.

    For an embedding model a bird's rows are projected embeddings, and its score is the best cosine among them.
    For a classifier, `biases` is set, the rows are its last layer, and the score is one less the
    softmax's entropy as a share of the most it can be.
    """

    names: list[str]
    counts: np.ndarray
    vectors: np.ndarray
    threshold: float = NEVER
    centre: np.ndarray | None = None
    whitening: np.ndarray | None = None
    biases: np.ndarray | None = None

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def _means(self) -> np.ndarray:
        return np.add.reduceat(self.vectors, self._starts) / self.counts[:, None].astype(np.float32)

    def _shortlisted(self, vector: np.ndarray) -> np.ndarray:
        """Only the birds whose mean is nearest are matched row by row. The rest keep their mean's lower score."""
        scores = self._means @ vector
        for bird in np.argpartition(scores, -_SHORTLIST)[-_SHORTLIST:].tolist():
            scores[bird] = (self.vectors[self._starts[bird] :][: self.counts[bird]] @ vector).max()
        return scores

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        """Unit vectors in which the ways that one bird's pictures differ count for little."""
        if self.whitening is None:
            return unit(embeddings)
        return unit((unit(embeddings) - self.centre) @ self.whitening)

    def likeness(self, vector: np.ndarray, other: np.ndarray) -> float:
        return float(vector @ other)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """A row per embedding and a column per name. The highest in a row is what the threshold applies to."""
        if self.biases is None and len(self.names) > 5 * _SHORTLIST:
            return np.array([self._shortlisted(vector) for vector in self.project(embeddings)]).reshape(
                -1, len(self.names)
            )
        if self.biases is None:
            return np.maximum.reduceat(self.project(embeddings) @ self.vectors.T, self._starts, axis=1)
        logits = embeddings @ self.vectors.T + self.biases
        odds = np.exp(logits - logits.max(1, keepdims=True))
        chances = odds / odds.sum(1, keepdims=True)
        entropy = -(chances * np.log(np.maximum(chances, 1e-30))).sum(1, keepdims=True)
        return odds * (1 - entropy / np.log(len(self.names))).clip(1e-6)

    def verdict(self, scores: np.ndarray) -> Verdict:
        best = int(scores.argmax())
        nearest, score = self.names[best], float(scores[best])
        return Verdict(individual=nearest if score >= self.threshold else UNKNOWN, nearest=nearest, score=score)

    def of(self, embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> "Gallery":
        """These pictures' birds in place of its own. `days` are day numbers."""
        names, projected = sorted(set(individuals.tolist())), self.project(embeddings)
        owns = [(name, projected[individuals == name], days[individuals == name]) for name in names]
        # Squirrels and hands have no typical appearance, so their pictures stand as they are.
        rows = [own if name == NOT_OURS else _views(own, own_days) for name, own, own_days in owns]
        counts, vectors = np.array([len(own) for own in rows]), np.concatenate(rows).astype(np.float32)
        return replace(self, names=names, counts=counts, vectors=vectors, biases=None)

    def joined(self, newcomers: "Gallery", discount: float) -> "Gallery":
        """Birds that the network never trained on seem more alike to it, so their scores are discounted."""
        return replace(
            self,
            names=self.names + newcomers.names,
            counts=np.concatenate([self.counts, newcomers.counts]),
            vectors=np.concatenate([self.vectors, np.float32(discount) * newcomers.vectors]),
        )

    def without(self, names: Collection[str]) -> "Gallery":
        """As if these birds were strangers to it."""
        kept = np.array([name not in names for name in self.names])
        return replace(
            self,
            names=[name for name in self.names if name not in names],
            counts=self.counts[kept],
            vectors=self.vectors[np.repeat(kept, self.counts)],
            biases=None if self.biases is None else self.biases[kept],
        )

    def save(self, path: Path) -> None:
        arrays = {part.name: value for part in fields(self) if (value := getattr(self, part.name)) is not None}
        with durable.drafting(path) as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Gallery":
        with np.load(path, allow_pickle=False) as file:
            parts = dict(file)
        kind = LamdaGallery if "span" in parts else SteadinessGallery if "usual" in parts else cls
        return kind(names=parts.pop("names").tolist(), threshold=float(parts.pop("threshold")), **parts)


@dataclass(frozen=True)
class SteadinessGallery(Gallery):
    """A bird whose own calls are more alike than is `usual` must be matched that much more closely.

    Fixed measurements put a steady, unusual voice far from the rest, where any stranger of its type is nearest to it.
    The last column of `vectors` is what that row's bird takes off a call's scores, in Fisher's z. It changes whether a
    call is named, and never which bird is nearest.
    """

    usual: float = 0

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        cosines = self.project(embeddings) @ self.vectors[:, :-1].T
        best = np.maximum.reduceat(cosines, self._starts, axis=1)
        return np.tanh(_z(best) - self.vectors[cosines.argmax(1), -1:])

    def steadiness(self, embeddings: np.ndarray, individuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each bird in order, how like its other calls a call is, and how many others there are."""
        projected = self.project(embeddings)
        owns = [projected[individuals == name] for name in np.unique(individuals)]
        alike = [(own * unit(own.sum(0) - own)).sum(1).mean() for own in owns]
        return _z(np.array(alike)), np.array([len(own) - 1 for own in owns])

    def of(self, embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> "Gallery":
        gallery, (alike, others) = super().of(embeddings, individuals, days), self.steadiness(embeddings, individuals)
        demands = np.repeat(np.maximum(alike - self.usual, 0) * others / (others + _PRIOR_CALLS), gallery.counts)
        return replace(gallery, vectors=np.column_stack([gallery.vectors, demands]).astype(np.float32))


def _z(cosines: np.ndarray) -> np.ndarray:
    return np.arctanh(cosines.clip(-0.9999, 0.9999))


@dataclass(frozen=True)
class LamdaGallery(Gallery):
    """A row per bird: its prototype, among features scaled by `low` and `span`.

    The score rises with the global adequacy degree. At 0 is the non-informative class, under which nobody is named.
    """

    low: np.ndarray | None = None
    span: np.ndarray | None = None

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        return scaled(embeddings, self.low, self.span)

    def likeness(self, vector: np.ndarray, other: np.ndarray) -> float:
        return float(unit(vector - 0.5) @ unit(other - 0.5))

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return np.tanh(log_odds(self.project(embeddings).astype(np.float64), self.vectors) / self.vectors.shape[1])

    def verdict(self, scores: np.ndarray) -> Verdict:
        verdict = super().verdict(scores)
        return verdict if verdict.score > 0 else verdict.model_copy(update={"individual": UNKNOWN})

    def of(self, embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> "Gallery":
        names, projected = sorted(set(individuals.tolist())), self.project(embeddings)
        prototypes = np.stack([projected[individuals == name].mean(0) for name in names]).astype(np.float64)
        return replace(self, names=names, counts=np.ones(len(names), int), vectors=prototypes)

    def joined(self, newcomers: "Gallery", discount: float) -> "Gallery":
        return super().joined(newcomers, 1)


def lamda_gallery(embeddings: np.ndarray, individuals: np.ndarray) -> Gallery:
    """The scaling is fitted here, once, so that a call's identity never depends on the calls beside it."""
    low, span = scaling(embeddings)
    return LamdaGallery([], np.zeros(0), np.zeros(0), low=low, span=span).of(embeddings, individuals, np.zeros(0))


def build_gallery(embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> Gallery:
    """Keeps the embeddings' main directions, and whitens them by the spread within birds.

    That spread rests on few pictures, so it is shrunk half-way to a sphere.
    """
    ours = individuals != NOT_OURS
    vectors, means, bird = _bird_means(embeddings[ours], individuals[ours])
    # Two birds would lie opposite each other round their own mean, and every stranger would be one of them.
    centre = means.mean(0) * (len(means) - 1) / len(means)
    main = np.linalg.eigh((vectors - centre).T @ (vectors - centre))[1][:, -_DIMENSIONS:]
    spread = ((vectors - means[bird]) @ main).astype(np.float64)
    sizes, directions = np.linalg.eigh(spread.T @ spread / len(spread))
    whitening = (main @ directions / np.sqrt(sizes + max(sizes.mean(), 1e-8))).astype(np.float32)
    empty = Gallery([], np.zeros(0), np.zeros(0), centre=centre.astype(np.float32), whitening=whitening)
    return empty.of(embeddings, individuals, days)


def discriminant_gallery(
    embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray, shrinkage: float, centring: float, used: int
) -> Gallery:
    """Linear discriminant analysis of the first `used` features, for embeddings that were not trained on these birds.

    It keeps the directions in which the birds do not differ, since those are where a stranger shows, unless the
    gallery would be too large. `shrinkage` adds that share of the mean variance to every direction.
    """
    ours = individuals != NOT_OURS
    vectors, means, bird = _bird_means(embeddings[ours], individuals[ours])
    spread = (vectors - means[bird])[:, :used].astype(np.float64)
    sizes, directions = np.linalg.eigh(spread.T @ spread / len(spread))
    whitening = np.zeros((vectors.shape[1], used), np.float32)
    whitening[:used] = directions / np.sqrt(sizes.clip(0) + shrinkage * max(sizes.mean(), 1e-8))
    centre = (centring * means.mean(0)).astype(np.float32)
    if len(means) > _DIMENSIONS:
        whitening = whitening @ np.linalg.svd((means - centre) @ whitening, full_matrices=False)[2][:_DIMENSIONS].T
    return Gallery([], np.zeros(0), np.zeros(0), centre=centre, whitening=whitening).of(embeddings, individuals, days)


def _bird_means(embeddings: np.ndarray, individuals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unit embeddings, each bird's mean of them, and each row's bird."""
    vectors, bird = unit(embeddings), np.unique(individuals, return_inverse=True)[1]
    return vectors, np.stack([vectors[bird == number].mean(0) for number in range(bird.max() + 1)]), bird


def _views(projected: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Each row is one picture's embedding, steadied by its nearest pictures and by the bird's recent mean.

    Birds moult, so a picture's weight halves for each 30 days before that bird's last.
    """
    weights = 0.5 ** ((days.max() - days) / HALF_LIFE_DAYS)
    mean = unit(weights @ projected)
    by_day = np.argsort(days, kind="stable")
    share = np.cumsum(weights[by_day]) / weights.sum()
    evenly = np.searchsorted(share, (np.arange(_MOST_PER_BIRD) + 0.5) / _MOST_PER_BIRD)
    chosen = by_day if len(days) <= _MOST_PER_BIRD else by_day[np.unique(evenly)]
    nearest = np.argsort(-projected[chosen] @ projected.T, axis=1)[:, :_NEIGHBOURS]
    return unit(unit(projected[nearest].sum(1)) * weights[chosen, None] + mean)
