"""From a trained network to float and int8 files."""

import copy
import importlib.util
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from ringless_models.training.loop import Job
from ringless_models.training.quiet import quiet
from ringless_shared.errors import RinglessError

CALIBRATION_PICTURES = 128


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs: Iterator[np.ndarray]) -> None:
        self._feeds = ({"picture": sample} for sample in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _strip(file: Path) -> None:
    """Of the exporter's notes, which name the server's folders and are a tenth of a small model."""
    model = onnx.load(file)
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer, *model.graph.input):
        part.ClearField("metadata_props")
    onnx.save(model, file)


def _quantise_onnx(exact: Path, inputs: Iterator[np.ndarray], int8: Path, clip: bool, float_start: bool) -> None:
    first = [next(node.name for node in onnx.load(exact).graph.node if node.op_type == "Conv")] if float_start else []
    quantization.quantize_static(
        exact,
        int8,
        _Samples(inputs),
        nodes_to_exclude=first,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        # x86 without VNNI saturates on 8-bit weights and ARM does not. With 7 bits, what the
        # server measures is what a station computes.
        reduce_range=True,
        extra_options={"CalibMovingAverage": clip},
    )


def _quantise_products(exact: Path, int8: Path) -> None:
    model = onnx.load(exact)
    model.graph.ClearField("value_info")  # The quantiser transposes weights, which makes their recorded shapes wrong.
    quantization.quantize_dynamic(model, int8, ["MatMul"], per_channel=True, reduce_range=True)


def check_format(format: str) -> None:
    """Before the training, not after it."""
    if format == "tflite" and not importlib.util.find_spec("ai_edge_litert"):
        raise RinglessError("--format tflite needs Ringless's [tflite] extra")


def export(
    job: Job,
    name: str,
    network: nn.Module,
    samples: np.ndarray,
    clip: bool = False,
    float_start: bool = False,
    dynamic: bool = False,
) -> tuple[Path, Path]:
    """The float and the int8 file. `samples` are training inputs, which set the ranges of the activations.

    With `clip`, a range is a typical picture's and not the widest. That suits an embedding, and would cut a box short.
    `float_start` spares the first convolution, which on one long channel is several times slower in int8.
    `dynamic` finds the ranges afresh for each input, which a transformer needs, as a few of its activations are huge.
    """
    network = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    exact, int8 = job.folder / f"{name}-float.onnx", job.folder / f"{name}.{job.format}"
    example = (torch.from_numpy(samples[:1]),)
    inputs = (sample[None] for sample in samples)
    with quiet():
        torch.onnx.export(network, example, exact, input_names=["picture"], external_data=False, verbose=False)
        _strip(exact)
        if job.format == "tflite":
            from ringless_models.training.litert import write_litert  # Only the [tflite] extra has its libraries.

            write_litert(exact, int8)
        elif dynamic:
            _quantise_products(exact, int8)
        else:
            _quantise_onnx(exact, inputs, int8, clip, float_start)
    return exact, int8
