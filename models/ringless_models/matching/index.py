"""The reference pictures' spots, kept on disk and indexed so that a new picture need not be matched with each."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ringless_models.matching.spots import LENGTH, MOST_SPOTS, Spots, unit_descriptors

_NEIGHBOURS = 8
_CELLS_SEARCHED = 2
_SAMPLES_A_CELL = 40
_ROUNDS = 4
_ROWS_AT_ONCE = 1024


def _nearest_cells(descriptors: np.ndarray, rows: np.ndarray, centres: np.ndarray, count: int = 1) -> np.ndarray:
    """`count` cells for each of these rows of `descriptors`, in one flat array."""
    cells, offsets = np.zeros((len(rows), count), int), np.square(centres).sum(1) / 2
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        closeness = unit_descriptors(descriptors[rows[part]]) @ centres.T - offsets
        for turn in range(count):
            cells[part, turn] = closeness.argmax(1)
            closeness[np.arange(len(closeness)), cells[part, turn]] = -np.inf
    return cells.ravel()


class SpotWriter:
    """Fills a folder with the spots of `pictures` pictures, which are added in order."""

    def __init__(self, folder: Path, pictures: int) -> None:
        folder.mkdir()
        self._folder, self._counts = folder, list[int]()
        self._geometry = open_memmap(folder / "geometry.npy", "w+", np.complex64, (pictures, 2, MOST_SPOTS))
        self._descriptors = open_memmap(folder / "descriptors.npy", "w+", np.uint8, (pictures, MOST_SPOTS, LENGTH))

    def add(self, spots: Spots) -> None:
        picture, count = len(self._counts), len(spots.places)
        self._geometry[picture, :, :count] = spots.places, spots.frames
        self._descriptors[picture, :count] = spots.descriptors
        self._counts.append(count)

    def finish(self) -> "SpotIndex":
        """Sorts the descriptors into cells by k-means: an inverted file."""
        descriptors = self._descriptors.reshape(-1, LENGTH)
        rows = np.flatnonzero(np.arange(MOST_SPOTS) < np.array(self._counts)[:, None]).astype(np.int32)
        count = max(_CELLS_SEARCHED, round(len(rows) ** 0.5 * 0.6))
        chosen = np.random.default_rng(0).permutation(rows)[: count * _SAMPLES_A_CELL]
        sample = unit_descriptors(descriptors[chosen])
        centres = np.resize(sample, (count, LENGTH))
        for _ in range(_ROUNDS):
            cells = _nearest_cells(descriptors, chosen, centres)
            for cell in np.unique(cells):
                centres[cell] = sample[cells == cell].mean(0)
        cells = _nearest_cells(descriptors, rows, centres)
        np.savez(
            self._folder / "cells.npz",
            counts=self._counts,
            centres=centres,
            rows=rows[np.argsort(cells, kind="stable")],
            sizes=np.bincount(cells, minlength=count),
        )
        self._geometry.flush()
        self._descriptors.flush()
        return SpotIndex(self._folder)


class SpotIndex:
    def __init__(self, folder: Path) -> None:
        self._geometry = np.asarray(np.load(folder / "geometry.npy", mmap_mode="r"))
        self._descriptors = np.asarray(np.load(folder / "descriptors.npy", mmap_mode="r"))
        with np.load(folder / "cells.npz") as file:
            self._counts, self._centres = file["counts"], file["centres"]
            self._cells = np.split(file["rows"], np.cumsum(file["sizes"])[:-1])

    def __len__(self) -> int:
        return len(self._counts)

    def spots_of(self, picture: int) -> Spots:
        count = self._counts[picture]
        places, frames = self._geometry[picture, :, :count]
        return Spots(places, frames, self._descriptors[picture, :count])

    def votes(self, queries: Sequence[Spots], allowed: np.ndarray) -> np.ndarray:
        """A row for each query and a column for each picture, as in `allowed`, which says who may get votes.

        This is local naive Bayes voting. A spot votes for the pictures of its nearest descriptors, by how much nearer
        they are than the next, so a spot that every animal has counts for little.
        """
        groups = batched(range(len(queries)), 16, strict=False)
        return np.concatenate([self._votes([queries[n] for n in group], allowed[list(group)]) for group in groups])

    def _votes(self, queries: Sequence[Spots], allowed: np.ndarray) -> np.ndarray:
        asked = np.concatenate([spots.descriptors for spots in queries])
        vectors = unit_descriptors(asked)
        owners = np.repeat(np.arange(len(queries)), [len(spots.places) for spots in queries])
        searched = _nearest_cells(asked, np.arange(len(asked)), self._centres, _CELLS_SEARCHED)
        by_cell = np.split(np.argsort(searched), np.cumsum(np.bincount(searched, minlength=len(self._cells)))[:-1])
        kept, descriptors, everyone = _NEIGHBOURS + 1, self._descriptors.reshape(-1, LENGTH), allowed.all()
        likeness, pictures = np.zeros((len(searched), kept), np.float32), np.zeros((len(searched), kept), int)
        for rows, searches in zip(self._cells, by_cell, strict=True):
            if len(rows) and len(searches):
                spots, sources = searches // _CELLS_SEARCHED, rows // MOST_SPOTS
                scores = vectors[spots] @ unit_descriptors(descriptors.take(rows, 0)).T
                if not everyone:
                    scores *= allowed[:, sources][owners[spots]]
                best = np.argpartition(scores, -min(kept, len(rows)))[:, -kept:]
                likeness[searches, : best.shape[1]] = scores[np.arange(len(best))[:, None], best]
                pictures[searches, : best.shape[1]] = sources[best]
        likeness, pictures = (part.reshape(-1, _CELLS_SEARCHED * kept) for part in (likeness, pictures))
        nearest = np.argsort(-likeness)[:, :kept]
        likeness, pictures = (np.take_along_axis(part, nearest, 1) for part in (likeness, pictures))
        votes = np.zeros(allowed.shape)
        # A spot with too few neighbours to compare has no vote.
        gains = np.square(likeness[:, :-1] - likeness[:, -1:]) * (likeness[:, -1:] > 0)
        np.add.at(votes, (owners[:, None], pictures[:, :-1]), gains)
        return votes
