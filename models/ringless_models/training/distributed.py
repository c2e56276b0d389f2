"""Training in several processes, under `torchrun`. With one process, nothing here does anything.

Every process runs the same recipe, and draws and trains on its own share of each batch. So the recipe and its
learning rate stay as they are. Only the first process, the leader, keeps anything.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ringless_shared.errors import RinglessError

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


def agree(what: str, value: object) -> None:
    if from_leader(lambda: value) != value:
        raise RinglessError(f"the processes differ in {what}. They need the same study, unchanged while they start.")


class _Loss(nn.Module):
    """DistributedDataParallel follows only `forward`, and a loss may use more of a network than its output."""

    def __init__(self, network: nn.Module, loss_of: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network, self.forward = network, loss_of


def synchronised(network: nn.Module, loss_of: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The same loss, but every process starts from the leader's weights and gets the whole batch's gradients."""
    return loss_of if size() == 1 else DistributedDataParallel(_Loss(network, loss_of), find_unused_parameters=True)
