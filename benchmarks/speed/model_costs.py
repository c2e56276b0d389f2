"""What each model costs to train and to run."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.drawn import FIRST_DAY, drawn_study
from benchmarks.harness import Figure, copy_of, cost, ringless, study_in
from benchmarks.speed.recognition import seconds
from ringless_models.runtime import load_runtime
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_last_season
from ringless_server.demo.season import draw_season
from ringless_server.registry.bundles import choose_bundle

_STEPS = 16


def _running(file: Path) -> tuple[float, float]:
    """Its MB and ms."""
    import onnx

    shape = [side.dim_value for side in onnx.load(file).graph.input[0].type.tensor_type.shape.dim]
    run = partial(load_runtime(file).run, np.random.default_rng(0).random(shape, np.float32))
    return file.stat().st_size / 1e6, 1000 * seconds(run, 5 if seconds(run) > 0.05 else 101)


def _int8(name: str, exact: Path, int8: Path) -> list[Figure]:
    (large, slow), (small, quick) = _running(exact), _running(int8)
    return [
        Figure(f"{name}: int8 is {small:.2f} MB, times smaller than float", large / small, least=3),
        Figure(f"{name}: int8 takes {quick:.1f} ms, times faster than float", slow / quick, least=1),
    ]


def defaults() -> list[Figure]:
    """A real retrain, cut short, whose steps and files are measured on the way."""
    import torch

    from ringless_models.training import loop, margin
    from ringless_models.training.detector import recipe as detector_recipe
    from ringless_models.training.finder import recipe as finder_recipe
    from ringless_models.training.loading import Batches, stack
    from ringless_server.cli import program

    shares = {}

    def fit(
        job: loop.Job,
        stage: str,
        network: torch.nn.Module,
        optimiser: torch.optim.Optimizer,
        batches: Batches,
        loss_of: Callable[..., torch.Tensor],
        steps: int,
    ) -> None:
        inputs, *targets = stack([batches.draw(np.random.default_rng(row), row) for row in range(batches.size)])
        inputs, ratios = inputs.contiguous(memory_format=torch.channels_last), []

        def timing(loader: Iterable[Any], *_: object) -> Iterator[Any]:
            began = time.process_time()
            for batch in loader:
                yield batch
                whole = time.process_time() - began
                optimiser.zero_grad()
                began = time.process_time()
                loss_of(inputs, *targets).backward()
                ratios.append((time.process_time() - began) / whole)
                began = time.process_time()

        loop.fit(replace(job, progress=timing), stage, network, optimiser, batches, loss_of, steps)
        shares[stage] = statistics.median(ratios)

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name, ExitStack() as patches:
        study = copy_of(drawn_study(), Path(name))
        shutil.rmtree(study.work)
        for module in (detector_recipe, finder_recipe, margin):
            patches.enter_context(patch.object(module, "fit", fit))
        # Sight comes first, since a finder trained so briefly finds no birds for it.
        for part in ("sight", "voice", "detector", "finder"):
            options = ["--only", part, "--fresh", "--steps", str(_STEPS), "--study", str(study.folder)]
            program()(["retrain", *options], standalone_mode=False)
        shares.pop("the calibration run", None)
        figures = [
            Figure(f"{stage}: the bare passes' share of a step", share, least=0.8) for stage, share in shares.items()
        ]
        for stem, exact in {
            file.stem.removesuffix("-float"): file for file in study.work.rglob("*-float.onnx")
        }.items():
            figures += _int8(stem, exact, exact.with_stem(stem))
    return figures


def _as_a_bundle(recipe: str, folder: Path) -> list[Figure]:
    """Trained for one step from random weights, on two birds, and then run as a user would."""
    here, part = ["--study", (study := study_in(folder)).folder], "sight" if recipe == "vgg19" else "voice"
    if part == "sight":
        listing = draw_season(folder / "files", 0, [1, 2], [FIRST_DAY + timedelta(day) for day in range(3)], 2)
        ringless("import", "pictures", listing, "--cropped", *here)
        file = next(listing.parent.glob("2*.jpg"))
    else:
        record_last_season(folder, [1, 3], 4, MIDNIGHT)
        ringless("import", "calls", folder / "calls.csv", *here)
        file = next((folder / "calls").rglob("*.flac"))
    ringless("retrain", "--only", part, "--recipe", recipe, "--weights", "none", "--steps", 1, *here)
    (exact,), figures = (file for file in study.work.rglob("*-float.onnx") if file.parent.name != "calibration"), []
    for name, bundle in {recipe: choose_bundle(study, "1"), "compact": choose_bundle(drawn_study(), None)}.items():
        copies = 20 if name == recipe else 500
        options = ["--cropped", "--csv", folder / "who.csv", "--bundle", bundle]
        single, more = (ringless("identify", *[file] * count, *options) for count in (1, 1 + copies))
        figures += [
            Figure(f"{name}: ms for each bird or call", 1000 * (more - single) / copies),
            Figure(f"{name}: MB at the peak", cost("identify", file, *options)[1]),
        ]
    return [*_int8(recipe, exact, exact.with_stem(exact.stem.removesuffix("-float"))), *figures]


def papers() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        return [figure for recipe in ("vgg19", "kiwinet") for figure in _as_a_bundle(recipe, Path(name, recipe))]
