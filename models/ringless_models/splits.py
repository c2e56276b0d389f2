"""Choosing what to hold out, so that a figure speaks of other days and not of near-identical frames."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringless_models.vision.pictures import open_picture

NO_DAY = 0
_SHARE = 0.1
_FOLDS = 5
_VISIT_GAP_SECONDS = 60


@dataclass(frozen=True)
class Origins:
    """Who, where and when, for each picture. `days` are day numbers or NO_DAY; an unknown time is NaN."""

    individuals: np.ndarray
    days: np.ndarray
    stations: np.ndarray
    times: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Origins":
        return Origins(self.individuals[which], self.days[which], self.stations[which], self.times[which])


@dataclass(frozen=True)
class Split:
    """Masks over the rows. `validation` is the part of `held_out` that a recipe is tested on.

    `exceptions` says how each bird was split that the validation days did not suit.
    """

    training: np.ndarray
    held_out: np.ndarray
    validation: np.ndarray
    exceptions: dict[str, str]

    @classmethod
    def by_day(cls, origins: Origins, everyone: bool = False) -> "Split":
        held, exceptions = split_by_day(origins, everyone)
        return cls(~held, held, held, exceptions)

    @property
    def used(self) -> np.ndarray:
        return self.training | self.validation


def hold_out(groups: np.ndarray, share: float = _SHARE) -> np.ndarray:
    """Whole groups, from the last, until they make `share`. One that would take too much from training is skipped."""
    names, sizes = np.unique(groups, return_counts=True)
    held, total = [], 0.0
    for name, size in zip(names[::-1], sizes[::-1] / len(groups), strict=True):
        most = 0.5 if total < share / 3 else min(0.5, 2 * share)
        if total < share and total + size <= most:
            held.append(name)
            total += size
    return np.isin(groups, held)


def split_by_day(origins: Origins, everyone: bool = False) -> tuple[np.ndarray, dict[str, str]]:
    """Which pictures validate, and how each bird was split where the study's validation days would not do.

    With `everyone`, a bird that has nothing on those days is split another way too.
    """
    dated = origins.days != NO_DAY
    validation = np.zeros(len(dated), bool)
    validation[dated] = hold_out(origins.days[dated])
    has_validation_days, exceptions = validation.any() and not everyone, {}
    for name in np.unique(origins.individuals):
        own = np.flatnonzero(origins.individuals == name)
        bird = origins[own]
        days = len(set(bird.days.tolist()) - {NO_DAY})
        if days > 1 and validation[own].mean() <= 0.75 and (validation[own].any() or not everyone):
            continue
        if days == 1 and dated[own].all() and has_validation_days and not validation[own].any():
            continue
        if days > 1:
            how, groups = "its own days", bird.days
        elif len(set(bird.stations.tolist())) > 1:
            how, groups = "station", bird.stations
        elif not np.isnan(bird.times).any() and (visits := _visits(bird.times)).max() > 0:
            how, groups = "visit", visits
        else:
            how, groups = "file order", np.arange(len(own))
        validation[own], exceptions[str(name)] = hold_out(groups, _SHARE if everyone else 2 * _SHARE), how
    return validation, exceptions


def day_folds(origins: Origins) -> np.ndarray:
    """A fold for each row, for cross-validation. A day stays together.

    A bird with no days is cut into runs of visits or of files. So is one with a single day, where most birds have that.
    """
    _, day, sizes = np.unique(origins.days, return_inverse=True, return_counts=True)
    loads, fold_of_day = np.zeros(_FOLDS), np.zeros(len(sizes), int)
    for number in np.argsort(-sizes, kind="stable"):
        fold_of_day[number] = loads.argmin()
        loads[fold_of_day[number]] += sizes[number]
    folds = fold_of_day[day]
    owns = [np.flatnonzero(origins.individuals == name) for name in np.unique(origins.individuals)]
    days = np.array([len(set(origins.days[own].tolist()) - {NO_DAY}) for own in owns])
    for own, count in zip(owns, days, strict=True):
        if count == 0 or (count == 1 and (days > 1).mean() <= 0.5):
            times = origins.times[own]
            visits = np.zeros(1, int) if np.isnan(times).any() else _visits(times)
            runs = visits if visits.any() else np.arange(len(own))
            folds[own] = runs * _FOLDS // (runs.max() + 1)
    return folds


def still_untrained(held: np.ndarray, trained: np.ndarray, days: np.ndarray) -> np.ndarray | None:
    """What can stay held out from a network that has `trained` on some of it, or None if that is under half.

    A day goes as a whole, since its pictures are alike.
    """
    kept = held & ~np.isin(days, days[held & trained])
    return kept if 2 * kept.sum() >= held.sum() else None


def _visits(times: np.ndarray) -> np.ndarray:
    order = np.argsort(times)
    visits = np.empty(len(times), int)
    visits[order] = np.cumsum(np.diff(times[order], prepend=times.min()) > _VISIT_GAP_SECONDS)
    return visits


def thumbnails(paths: Iterable[Path]) -> np.ndarray:
    return np.stack([np.asarray(open_picture(path, 64).resize((16, 12)), np.float32).ravel() for path in paths])


def scenes(thumbnails: np.ndarray, count: int) -> np.ndarray:
    """Groups of pictures that look alike, which stand in for days where those are not known."""
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # There may be fewer distinct pictures than groups.
        return KMeans(min(count, len(thumbnails)), n_init=1, random_state=0).fit_predict(thumbnails)


def most_varied(thumbnails: np.ndarray, count: int) -> list[int]:
    """Pictures chosen in turn, each the least like those before it."""
    chosen: list[int] = []
    distance = np.full(len(thumbnails), np.inf)
    while len(chosen) < count and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, ((thumbnails - thumbnails[chosen[-1]]) ** 2).sum(1))
    return chosen


def spread(groups: np.ndarray, most: int) -> np.ndarray:
    """At most `most` indices, in order, shared as evenly as can be among the groups and along each."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turn = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])
