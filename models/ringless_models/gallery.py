"""The known individuals, and the threshold below which a bird is `unknown`."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ringless_shared import durable
from ringless_shared.records import NOT_OURS, UNKNOWN, Verdict

NEVER = 2.0
"""A threshold that no score reaches."""

HALF_LIFE_DAYS = 30
_MOST_PER_BIRD = 48
_NEIGHBOURS = 3


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Gallery:
    """`vectors` holds `counts[i]` rows for `names[i]`, in order.

    For an embedding model a bird's rows are unit vectors, and its score is the best cosine among them.
    For a classifier, `biases` is set, the rows are its last layer, and the score is one less the
    softmax's entropy as a share of the most it can be.
    """

    names: list[str]
    counts: np.ndarray
    vectors: np.ndarray
    threshold: float = NEVER
    biases: np.ndarray | None = None

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """A row per embedding and a column per name. The highest in a row is what the threshold applies to."""
        if self.biases is None:
            return np.maximum.reduceat(unit(embeddings) @ self.vectors.T, self._starts, axis=1)
        logits = embeddings @ self.vectors.T + self.biases
        odds = np.exp(logits - logits.max(1, keepdims=True))
        chances = odds / odds.sum(1, keepdims=True)
        entropy = -(chances * np.log(np.maximum(chances, 1e-30))).sum(1, keepdims=True)
        return odds * (1 - entropy / np.log(len(self.names))).clip(1e-6)

    def verdict(self, scores: np.ndarray) -> Verdict:
        best = int(scores.argmax())
        nearest, score = self.names[best], float(scores[best])
        return Verdict(individual=nearest if score >= self.threshold else UNKNOWN, nearest=nearest, score=score)

    def joined(self, newcomers: "Gallery", discount: float) -> "Gallery":
        """Birds that the network never trained on look more alike to it, so their scores are discounted."""
        return replace(
            self,
            names=self.names + newcomers.names,
            counts=np.concatenate([self.counts, newcomers.counts]),
            vectors=np.concatenate([self.vectors, np.float32(discount) * newcomers.vectors]),
        )

    def save(self, path: Path) -> None:
        arrays = {"names": np.array(self.names), "counts": self.counts, "vectors": self.vectors}
        if self.biases is not None:
            arrays["biases"] = self.biases
        file = io.BytesIO()
        np.savez(file, threshold=self.threshold, **arrays)  # type: ignore[arg-type]
        durable.write(path, file.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Gallery":
        with np.load(path, allow_pickle=False) as file:
            return cls(
                file["names"].tolist(), file["counts"], file["vectors"], float(file["threshold"]), file.get("biases")
            )


def build_gallery(embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> Gallery:
    """`days` are day numbers. A picture's weight halves for each 30 days before that bird's last."""
    names = sorted(set(individuals.tolist()))
    owns = [(name, unit(embeddings[individuals == name]), days[individuals == name]) for name in names]
    # Squirrels and hands have no mean look, so their pictures stand as they are.
    rows = [own if name == NOT_OURS else _views(own, own_days) for name, own, own_days in owns]
    return Gallery(names, np.array([len(own) for own in rows]), np.concatenate(rows).astype(np.float32))


def _views(embeddings: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Each row is one look of the bird, steadied by its nearest pictures and by the bird's recent mean."""
    weights = 0.5 ** ((days.max() - days) / HALF_LIFE_DAYS)
    mean = unit(weights @ embeddings)
    by_day = np.argsort(days, kind="stable")
    share = np.cumsum(weights[by_day]) / weights.sum()
    evenly = np.searchsorted(share, (np.arange(_MOST_PER_BIRD) + 0.5) / _MOST_PER_BIRD)
    chosen = by_day if len(days) <= _MOST_PER_BIRD else by_day[np.unique(evenly)]
    nearest = np.argsort(-embeddings[chosen] @ embeddings.T, axis=1)[:, :_NEIGHBOURS]
    return unit(unit(embeddings[nearest].sum(1)) * weights[chosen, None] + mean)
