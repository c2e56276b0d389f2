"""From a trained network to float and int8 files."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization
from torch import nn

from ringless_models.preprocessing import to_input
from ringless_models.training.loop import Job
from ringless_shared.bundle import Preprocessing

CALIBRATION_PICTURES = 128


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, pixels: np.ndarray, settings: Preprocessing) -> None:
        self._feeds = ({"picture": to_input(one[None], settings)} for one in pixels)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _to_onnx(network: nn.Module, pixels: np.ndarray, settings: Preprocessing, exact: Path, int8: Path) -> None:
    example = torch.from_numpy(to_input(pixels[:1], settings))
    with _quiet():
        torch.onnx.export(network, (example,), exact, input_names=["picture"], external_data=False, verbose=False)
        quantization.quantize_static(
            exact,
            int8,
            _Samples(pixels, settings),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            # x86 without VNNI saturates on 8-bit weights and ARM does not. With 7 bits, what the
            # server measures is what a station computes.
            reduce_range=True,
        )


def export(job: Job, name: str, network: nn.Module, pixels: np.ndarray, settings: Preprocessing) -> tuple[Path, Path]:
    """The float and the int8 file. `pixels` are training pictures, which set the ranges of the activations."""
    network = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    exact, int8 = job.folder / f"{name}-float.onnx", job.folder / f"{name}.{job.format}"
    _to_onnx(network, pixels, settings, exact, int8)
    return exact, int8
