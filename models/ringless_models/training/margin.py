"""What recipe `compact` does alike for sight and voice: an embedding trained with a cosine margin."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.training.loop import Draw, Job, adamw, fit

BATCH = 32
_DIMENSIONS = 256
_SCALE, _MARGIN = 12, 0.3
_REHEARSAL_SHARE = 0.35


class MarginNetwork(nn.Module):
    """A subclass gives the embedding in `forward`. Each bird has `variants` classes, numbered bird by bird."""

    def add_head(self, width: int, birds: int, variants: int) -> None:
        # Only the loss looks through the neck: the features before it know strangers better.
        self.neck = nn.Sequential(nn.Linear(width, _DIMENSIONS, bias=False), nn.BatchNorm1d(_DIMENSIONS))
        self.centres = nn.Parameter(torch.randn(birds, variants, _DIMENSIONS) * 0.1)

    def loss(self, pictures: Tensor, classes: Tensor) -> Tensor:
        cosines = functional.normalize(self.neck(self(pictures))) @ functional.normalize(self.centres.flatten(0, 1)).T
        return functional.cross_entropy(
            _SCALE * (cosines - _MARGIN * functional.one_hot(classes, cosines.shape[1])), classes
        )


class MarginTraining:
    """The final training goes on from the rehearsal, if there was one, so that its time is not lost."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._rehearsed: tuple[MarginNetwork, np.ndarray] | None = None

    def run(
        self, job: Job, network: MarginNetwork, names: np.ndarray, draw: Draw, steps: int, rate: float, rehearsal: bool
    ) -> None:
        share = _REHEARSAL_SHARE if rehearsal else 1
        if self._rehearsed:
            earlier, earlier_names = self._rehearsed
            centres = network.centres.detach().clone()
            _, here, there = np.intersect1d(names, earlier_names, return_indices=True)
            centres[here.tolist()] = earlier.centres.detach().cpu()[there.tolist()]
            network.load_state_dict(earlier.state_dict() | {"centres": centres})
            share = 1 - _REHEARSAL_SHARE
        stage = "the rehearsal" if rehearsal else self._model
        fit(job, stage, network, adamw(network, rate), draw, network.loss, job.cut(max(1, round(steps * share))))
        self._rehearsed = network, names
