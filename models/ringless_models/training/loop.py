"""The training loop that every recipe shares, and that resumes where it was interrupted."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from ringless_models.training import distributed
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

Item = TypeVar("Item")
Draw = Callable[[np.random.Generator], tuple[np.ndarray, ...]]

_SAVE_EVERY_SECONDS = 20


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], what: str, total: int, done: int = 0) -> Iterator[Item]: ...


@dataclass(frozen=True)
class Job:
    """`folder` holds this job's checkpoints. `steps` cuts every stage short, for a trial.

    `start` is an earlier network to go on from.
    """

    folder: Path
    progress: Progress
    steps: int | None = None
    weights: str | None = None
    format: str = "onnx"
    seed: int = 0
    start: Path | None = None

    def cut(self, steps: int) -> int:
        return min(steps, self.steps or steps)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def save_state(state: dict[str, Any], path: Path) -> None:
    if distributed.leads():
        with durable.drafting(path) as file:
            torch.save(state, file)


def load_state(path: Path) -> dict[str, Any]:
    """The leader's, or nothing if it has none."""
    return distributed.from_leader(
        lambda: torch.load(path, map_location="cpu", weights_only=True) if path.exists() else {}
    )


def warm_cosine(step: int, steps: int) -> float:
    return min(1, (step + 1) / (0.05 * steps + 1)) * (1 + math.cos(math.pi * step / steps)) / 2


def adamw(network: nn.Module, rate: float) -> torch.optim.Optimizer:
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = [
        {"params": [p for p in network.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.05 * decays}
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, rate, fused=True)


class _Batches(Dataset):
    """A batch depends on its step alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, draw: Draw, seed: list[int]) -> None:
        self._draw, self._seed = draw, seed

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return self._draw(np.random.default_rng([*self._seed, step]))


def fit(
    job: Job,
    stage: str,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    draw: Draw,
    loss_of: Callable[..., Tensor],
    steps: int,
    schedule: Callable[[int, int], float] = warm_cosine,
) -> None:
    """Train for `steps` batches from `draw`, whose arrays, pictures first, are what `loss_of` takes."""
    device = best_device()
    network.to(device).train()
    cv2.setNumThreads(0)  # Its threads gain nothing on small pictures, and do not survive a fork.
    rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint = job.folder / f"{stage.replace(' ', '-')}.pt"
    done = 0
    job.folder.mkdir(parents=True, exist_ok=True)
    if distributed.size() > 1:
        distributed.agree("what they train", [job.folder.name, stage, int(steps)])
        network.load_state_dict(distributed.from_leader(network.state_dict))
    if state := load_state(checkpoint):
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    batches = DataLoader(
        _Batches(draw, [job.seed, *stage.encode()]),
        batch_size=None,
        sampler=range(done, steps),
        # On a CPU the cores are better spent on the network. Workers must be forked to inherit `draw`.
        num_workers=min(8, torch.get_num_threads()) if device.type == "cuda" and sys.platform == "linux" else 0,
    )
    saved = time.monotonic()
    for step, batch in enumerate(job.progress(batches, f"Training {stage}", steps, done), done):
        torch.manual_seed(job.seed + step)
        (inputs, *targets), weight = distributed.share_of(batch)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * schedule(step, steps)
        inputs = inputs.to(device, memory_format=torch.channels_last)
        loss = loss_of(inputs, *(target.to(device) for target in targets))
        if not loss.isfinite():
            raise RinglessError(f"training {stage} diverged at step {step}. Check the starting weights.")
        optimiser.zero_grad()
        loss.backward()
        distributed.pool(network, weight)
        optimiser.step()
        if step + 1 == steps or time.monotonic() - saved > _SAVE_EVERY_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}
            save_state(state, checkpoint)
            saved = time.monotonic()
    network.eval()
