"""Drawing a training's examples and putting them into batches."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from ringless_models.training import distributed

type Example = tuple[Any, ...]
"""Arrays or numbers, the network's input first."""

_MOST_WORKERS = 8


@dataclass(frozen=True)
class Batches:
    """`draw` makes one example from a random generator and the example's running number. A batch has `size` of them."""

    draw: Callable[[np.random.Generator, int], Example]
    size: int


@dataclass(frozen=True)
class _Examples(Dataset):
    """An example depends on its number alone, so neither resuming nor the number of processes changes it."""

    batches: Batches
    seed: list[int]
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Example:
        return self.batches.draw(np.random.default_rng([*self.seed, self.numbers[index]]), self.numbers[index])


def stack(examples: list[Example]) -> list[torch.Tensor]:
    """Unlike torch's own collation, this takes mirrored views of arrays."""
    return [torch.from_numpy(np.stack(parts)) for parts in zip(*examples, strict=True)]


def _default_workers(device: torch.device) -> int:
    """Without a GPU, the cores are better spent on the network."""
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    cores = (os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(_MOST_WORKERS, max(1, cores))


def load_batches(
    batches: Batches, seed: list[int], steps: range, device: torch.device, workers: int | None = None
) -> DataLoader:
    """This process's share of each step's batch, which is rounded up so that the shares are equal."""
    cv2.setNumThreads(0)  # Its threads gain nothing on small pictures, and do not survive a fork.
    processes = distributed.size()
    share = max(min(2, batches.size), -(-batches.size // processes))  # Batch normalisation needs two examples.
    examples = _Examples(batches, seed, range(steps.start * share * processes, steps.stop * share * processes))
    workers = _default_workers(device) if workers is None else workers
    return DataLoader(
        examples,
        share,
        sampler=DistributedSampler(examples, shuffle=False) if processes > 1 else None,
        collate_fn=stack,
        num_workers=workers,
        # Forked workers share the training data, often gigabytes. Python's default would pickle a copy for each.
        multiprocessing_context="fork" if workers else None,
    )
