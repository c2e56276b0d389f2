"""What each model costs to train and to run."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from drawn import drawn_study
from harness import Figure, copy_of
from ringless_models.runtime import load_runtime
from speed import seconds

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

    from ringless_models.training import detector_recipe, finder_recipe, loop, margin
    from ringless_server.cli import app

    shares = {}

    def fit(job: Any, stage: str, network: Any, optimiser: Any, draw: Any, loss_of: Any, steps: int) -> None:
        inputs, *targets = map(torch.as_tensor, draw(np.random.default_rng(0)))
        inputs, ratios = inputs.contiguous(memory_format=torch.channels_last), []

        def timing(batches: Iterable[Any], *_: object) -> Iterator[Any]:
            began = time.process_time()
            for batch in batches:
                yield batch
                whole = time.process_time() - began
                optimiser.zero_grad()
                began = time.process_time()
                loss_of(inputs, *targets).backward()
                ratios.append((time.process_time() - began) / whole)
                began = time.process_time()

        loop.fit(replace(job, progress=timing), stage, network, optimiser, draw, loss_of, steps)
        shares[stage] = statistics.median(ratios)

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        study = copy_of(drawn_study(), Path(name))
        shutil.rmtree(study.work)
        for module in (detector_recipe, finder_recipe, margin):
            stack.enter_context(patch.object(module, "fit", fit))
        # Sight comes first, since a finder trained so briefly finds no birds for it.
        for part in ("sight", "voice", "detector", "finder"):
            options = ["--only", part, "--fresh", "--steps", str(_STEPS), "--study", str(study.folder)]
            app(["retrain", *options], standalone_mode=False)
        shares.pop("the rehearsal", None)
        figures = [
            Figure(f"{stage}: the bare passes' share of a step", one, least=0.8) for stage, one in shares.items()
        ]
        for stem, exact in {one.stem.removesuffix("-float"): one for one in study.work.rglob("*-float.onnx")}.items():
            figures += _int8(stem, exact, exact.with_stem(stem))
    return figures


def papers() -> list[Figure]:
    """The networks of recipes `vgg19` and `kiwinet`, with random weights."""
    from ringless_models.training.export import export
    from ringless_models.training.kiwinet import KiwiNet
    from ringless_models.training.loop import Job
    from ringless_models.training.vgg19 import Vgg19
    from ringless_server.progress import progress

    samples, figures = np.random.default_rng(0).random((2, 3, 224, 224), np.float32), []
    with tempfile.TemporaryDirectory() as folder:
        for name, network in {"vgg19": Vgg19(10, 224, 0.5, "none"), "kiwinet": KiwiNet(10, 1, "none")}.items():
            figures += _int8(name, *export(Job(Path(folder), progress), name, network, samples))
    return figures
