"""Training in several processes, under `torchrun`. With one process, nothing here does anything.

Every process runs the same recipe and draws the same batches, and each takes a share of a batch. So the recipe,
its batch size and its learning rate stay as they are. Only the first process, the leader, keeps anything.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from ringless_shared.errors import RinglessError

Value = TypeVar("Value")

_alone = False


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The others wait while the leader's teacher outlines birds.
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=timedelta(days=1)
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() and not _alone else 1


def leads() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def from_leader[Value](work: Callable[[], Value]) -> Value:
    """Only the leader does the work, and by itself. The result may hold only tensors and plain values."""
    global _alone
    if size() == 1:
        return work()
    packed = io.BytesIO()
    if leads():
        _alone = True
        try:
            torch.save(work(), packed)
        finally:
            _alone = False
    length = torch.tensor(packed.tell())
    distributed.broadcast(length, 0)
    data = torch.frombuffer(bytearray(packed.getvalue().ljust(int(length))), dtype=torch.uint8)
    distributed.broadcast(data, 0)
    return torch.load(io.BytesIO(data.numpy().tobytes()), map_location="cpu", weights_only=True)


def agree(what: str, value: Any) -> None:
    if from_leader(lambda: value) != value:
        raise RinglessError(f"the processes differ in {what}. They need the same study, unchanged while they start.")


def share_of(batch: list[Tensor]) -> tuple[list[Tensor], float]:
    """This process's rows, and their weight. Batch normalisation needs two rows, so a tiny batch is not shared."""
    rows = len(batch[0])
    if size() == 1 or rows < 2 * size() or any(len(part) != rows for part in batch):
        return batch, 1 / size()
    own = [part[distributed.get_rank() :: size()] for part in batch]
    return own, len(own[0]) / rows


def pool(network: nn.Module, weight: float) -> None:
    """Give every process the whole batch's gradients, and the same running statistics."""
    if size() == 1:
        return
    learning = [one for one in network.parameters() if one.requires_grad]
    used = torch.tensor([float(one.grad is not None) for one in learning], device=learning[0].device)
    gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in learning]
    parts = [used, *gradients, *(one for one in network.buffers() if one.is_floating_point())]
    flat = torch.cat([part.flatten() for part in parts]) * weight
    distributed.all_reduce(flat)
    for part, pooled in zip(parts, flat.split([part.numel() for part in parts]), strict=True):
        part.copy_(pooled.view(part.shape))
    for one, gradient, by_any in zip(learning, gradients, used.tolist(), strict=True):
        one.grad = gradient if by_any else None
