"""Training the finder."""

from functools import partial

import numpy as np
import torch

from ringless_models.metrics.finder_figures import FinderFigures, attempt, choose_thresholds, measure
from ringless_models.runtime import load_runtime
from ringless_models.training.export import CALIBRATION_PICTURES, export
from ringless_models.training.finder.network import FinderNetwork, finder_loss
from ringless_models.training.finder.windows import FinderWindows
from ringless_models.training.loading import Batches
from ringless_models.training.loop import Job, adamw, fit
from ringless_models.training_settings import FinderSettings
from ringless_models.vision.finder import Finder
from ringless_models.vision.outlines import Outlined
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.preprocessing import letterbox, to_input
from ringless_shared.protocol.bundle import FinderSpec, Preprocessing

_BATCH = 12
_RATE, _BACKBONE_SHARE = 2e-3, 0.15
"""At the full rate, the backbone forgets what it knew of everything that this study's few scenes do not show."""


def input_for(examples: list[Outlined], size: int) -> Preprocessing:
    """The study's usual proportions, with `size` on the long side."""
    shapes = [open_picture(example.path, 64).size for example in examples[:: 1 + len(examples) // 20]]
    ratio = float(np.median([width / height for width, height in shapes]))
    width, height = (32 * int(np.ceil(size * min(1, side) / 32)) for side in (ratio, 1 / ratio))
    return Preprocessing(width=width, height=height)


def train_finder(
    job: Job, settings: FinderSettings, training: list[Outlined], validation: list[Outlined]
) -> tuple[FinderSpec, dict[str, FinderFigures]]:
    """Leaves the int8 file in the job's folder. The figures are those of the int8 and the float file."""
    shape = input_for(training, settings.size)
    torch.manual_seed(job.seed)
    network = FinderNetwork(settings.backbone, job.weights)
    batches = Batches(FinderWindows(job.progress(training, "Loading outlines", len(training)), shape), _BATCH)
    loss = partial(finder_loss, network)
    optimiser = adamw(network, _RATE, 1 if job.weights == "none" else _BACKBONE_SHARE)
    fit(job, "the finder", network, optimiser, batches, loss, job.cut(settings.steps))

    some = training[:: 1 + len(training) // CALIBRATION_PICTURES]
    samples = np.stack([letterbox(open_picture(example.path), shape)[0] for example in some])
    exact, int8 = export(job, "finder", network, to_input(samples, shape))
    untuned = FinderSpec(model=int8.name, input=shape, threshold=0.5, doubt=0.5)
    attempts = {
        kind: attempt(
            Finder(load_runtime(file), untuned), job.progress(validation, f"Testing the {kind} finder", len(validation))
        )
        for kind, file in (("int8", int8), ("float", exact))
    }
    threshold, doubt = choose_thresholds(attempts["int8"])
    spec = untuned.model_copy(update={"threshold": threshold, "doubt": doubt})
    return spec, {kind: measure(tried, threshold, doubt) for kind, tried in attempts.items()}
