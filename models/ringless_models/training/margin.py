"""What recipe `compact` does alike for sight and voice: an embedding trained with a cosine margin."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.training.identity import WEIGHTS
from ringless_models.training.loading import Batches
from ringless_models.training.loop import Job, adamw, fit, load_state, save_state

BATCH = 32
_DIMENSIONS = 256
_SCALE, _MARGIN = 12, 0.3
_CALIBRATION_SHARE = 0.35
_WARM_SHARE, _WARM_RATE = 0.05, 0.1


class MarginNetwork(nn.Module):
    """A subclass gives the embedding in `forward`. Each bird has `variants` classes, numbered bird by bird."""

    def add_head(self, width: int, birds: int, variants: int) -> None:
        # Only the loss looks through the neck: the features before it know strangers better.
        self.neck = nn.Sequential(nn.Linear(width, _DIMENSIONS, bias=False), nn.BatchNorm1d(_DIMENSIONS))
        self.centres = nn.Parameter(torch.randn(birds, variants, _DIMENSIONS) * 0.1)

    def loss(self, pictures: Tensor, classes: Tensor) -> Tensor:
        return self.margin_loss(self(pictures), classes)

    def margin_loss(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        cosines = functional.normalize(self.neck(embeddings)) @ functional.normalize(self.centres.flatten(0, 1)).T
        return functional.cross_entropy(
            _SCALE * (cosines - _MARGIN * functional.one_hot(classes, cosines.shape[1])), classes
        )


class MarginTraining:
    """The final training continues from the calibration run, if there was one, so that its time is not lost."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._calibrated: dict[str, Any] = {}

    def run(
        self,
        job: Job,
        network: MarginNetwork,
        names: np.ndarray,
        batches: Batches,
        steps: int,
        rate: float,
        calibrating: bool,
    ) -> None:
        share, earlier = _CALIBRATION_SHARE if calibrating else 1, self._calibrated
        if job.start:
            share, rate, earlier = _WARM_SHARE, _WARM_RATE * rate, load_state(job.start)
        elif earlier:
            share = 1 - _CALIBRATION_SHARE
        if earlier:
            centres = network.centres.detach().clone()
            _, here, there = np.intersect1d(names, earlier["names"], return_indices=True)
            centres[here.tolist()] = earlier["network"]["centres"].cpu()[there.tolist()]
            network.load_state_dict(earlier["network"] | {"centres": centres})
        stage = "the calibration run" if calibrating else self._model
        fit(job, stage, network, adamw(network, rate), batches, network.loss, job.cut(max(1, round(steps * share))))
        self._calibrated = {"network": network.state_dict(), "names": names.tolist()}
        if not calibrating:
            save_state(self._calibrated, job.folder / WEIGHTS)
