"""The training loop that every recipe shares, and that resumes where it was interrupted."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ringless_models.training import distributed
from ringless_models.training.loading import Batches, load_batches
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

_SAVE_EVERY_SECONDS = 20


class Progress(Protocol):
    def __call__[Item](self, items: Iterable[Item], what: str, total: int, done: int = 0) -> Iterator[Item]: ...


@dataclass(frozen=True)
class Job:
    """`folder` holds this job's checkpoints. `steps` cuts every stage short, for a trial.

    `start` is an earlier network, for a warm start. `workers` overrides how many processes draw the examples.
    """

    folder: Path
    progress: Progress
    steps: int | None = None
    weights: str | None = None
    format: str = "onnx"
    seed: int = 0
    start: Path | None = None
    workers: int | None = None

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


def adamw(network: nn.Module, rate: float, backbone_share: float = 1) -> torch.optim.Optimizer:
    """The part of the network that is called `backbone` learns at this share of the rate."""
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = defaultdict(list)
    for name, part in network.named_parameters():
        groups[0.05 if part.ndim > 1 else 0, backbone_share if name.startswith("backbone.") else 1].append(part)
    options = [
        {"params": parts, "weight_decay": decay, "lr": rate * share}
        for (decay, share), parts in sorted(groups.items(), reverse=True)
    ]
    return torch.optim.AdamW(options, fused=True)


def fit(
    job: Job,
    stage: str,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batches: Batches,
    loss_of: Callable[..., Tensor],
    steps: int,
    schedule: Callable[[int, int], float] = warm_cosine,
) -> None:
    """Train for `steps` batches, whose arrays, inputs first, are what `loss_of` takes."""
    device = best_device()
    network.to(device).train()
    rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint = job.folder / f"{stage.replace(' ', '-')}.pt"
    done = 0
    job.folder.mkdir(parents=True, exist_ok=True)
    distributed.agree("what they train", [job.folder.name, stage, int(steps)])
    if state := load_state(checkpoint):
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    loader = load_batches(batches, [job.seed, *stage.encode()], range(done, steps), device, job.workers)
    loss_of = distributed.synchronised(network, loss_of)
    saved = time.monotonic()
    for step, batch in enumerate(job.progress(loader, f"Training {stage}", steps, done), done):
        torch.manual_seed(job.seed + step)
        inputs, *targets = batch
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * schedule(step, steps)
        inputs = inputs.to(device, memory_format=torch.channels_last if inputs.ndim == 4 else torch.preserve_format)
        loss = loss_of(inputs, *(target.to(device) for target in targets))
        if not loss.isfinite():
            raise RinglessError(f"training {stage} diverged at step {step}. Check the starting weights.")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step + 1 == steps or time.monotonic() - saved > _SAVE_EVERY_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}
            save_state(state, checkpoint)
            saved = time.monotonic()
    network.eval()
