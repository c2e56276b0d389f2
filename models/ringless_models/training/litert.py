"""Writing a LiteRT (.tflite) file from a float ONNX file whose shapes are fixed.

Ringless does this itself, since the converters that exist pin old releases of PyTorch, numpy and Python. Weights are
stored as int8, and LiteRT quantises each layer's input as it runs.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from ringless_models.training.litert_file import LiteFile
from ringless_shared.errors import RinglessError

_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
_ELEMENTWISE = {"HardSwish": "HARD_SWISH", "Sigmoid": "LOGISTIC", "Max": "MAXIMUM", "Min": "MINIMUM"} | {
    name: name.upper()
    for name in ("Add", "Sub", "Mul", "Div", "Pow", "Relu", "Tanh", "Sqrt", "Log", "Exp", "Abs", "Neg")
}
_REDUCTIONS = {"ReduceMean": "MEAN", "ReduceSum": "SUM", "ReduceMax": "REDUCE_MAX", "ReduceMin": "REDUCE_MIN"}
_POOLS = {"MaxPool": "MAX_POOL_2D", "AveragePool": "AVERAGE_POOL_2D"}


class _Translation:
    """LiteRT's convolutions want the channels last, so a value stays that way until an operator needs ONNX's order."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._file = LiteFile()
        self._constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._shapes = {
            value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
            for value in (*graph.input, *graph.value_info, *graph.output)
        }
        start = self._file.tensor(self._shapes[graph.input[0].name])
        self._first, self._last = {graph.input[0].name: start}, dict[str, int]()
        for node in graph.node:
            self._translate(node)
        self.packed = self._file.packed(start, [self._channels_first(output.name) for output in graph.output])

    def _channels_first(self, name: str) -> int:
        if name in self._constants:
            return self._file.constant(self._constants[name])
        if name not in self._first:
            self._first[name] = self._file.transpose(self._last[name], _TO_FIRST)
        return self._first[name]

    def _channels_last(self, name: str) -> int:
        if name in self._constants:
            return self._file.constant(np.array(self._constants[name], ndmin=4).transpose(_TO_LAST))
        if name not in self._last:
            shape = [1] * (4 - len(self._shapes[name])) + self._shapes[name]
            self._last[name] = self._file.transpose(self._file.reshape(self._first[name], shape), _TO_LAST)
        return self._last[name]

    def _translate(self, node: onnx.NodeProto) -> None:
        options = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        kind, output, shape = node.op_type, node.output[0], self._shapes[node.output[0]]
        turned = [shape[axis] for axis in _TO_LAST] if len(shape) == 4 else shape
        if kind in ("Conv", "Resize", *_POOLS) and len(shape) == 4:
            self._last[output] = self._spatial(node, options, turned)
        elif kind in ("Clip", "HardSigmoid", "Gelu", "BatchNormalization", *_ELEMENTWISE):
            last = any(name in self._last for name in node.input)
            (self._last if last else self._first)[output] = self._elementwise(
                node, options, turned if last else shape, last
            )
        elif kind == "Split":
            axis, begin = options.get("axis", 0), [0] * len(shape)
            for part in node.output:
                self._first[part] = self._slice(node.input[0], begin, self._shapes[part])
                begin[axis] += self._shapes[part][axis]
        else:
            self._first[output] = self._general(node, options, shape)

    def _spatial(self, node: onnx.NodeProto, options: dict[str, Any], shape: list[int]) -> int:
        file, source = self._file, self._channels_last(node.input[0])
        if node.op_type == "Resize":
            if options.get("mode", b"nearest") != b"nearest":
                raise _unsupported(node)
            size = file.constant(shape[1:3], "int32")
            return file.apply("RESIZE_NEAREST_NEIGHBOR", [source, size], shape, "ResizeNearestNeighbor")
        top, left, bottom, right = pads = options.get("pads", [0] * 4)
        if any(pads) and node.op_type == "AveragePool" and not options.get("count_include_pad"):
            raise _unsupported(node)
        if any(pads):
            margins = np.array([[0, 0], [top, bottom], [left, right], [0, 0]])
            inputs, padded = [source, file.constant(margins, "int32")], (margins.sum(1) + file.shape(source)).tolist()
            if node.op_type == "MaxPool":
                source = file.apply("PADV2", [*inputs, file.constant(np.finfo("float32").min)], padded)
            else:
                source = file.apply("PAD", inputs, padded)
        (down, across), (tall, wide) = options.get("strides", [1, 1]), options.get("dilations", [1, 1])
        window = {"padding": schema.Padding.VALID, "strideH": down, "strideW": across}
        if node.op_type in _POOLS:
            window["filterHeight"], window["filterWidth"] = tall, wide = options["kernel_shape"]
            if [(file.shape(source)[1] - tall) // down + 1, (file.shape(source)[2] - wide) // across + 1] != shape[1:3]:
                raise _unsupported(node)
            return file.apply(_POOLS[node.op_type], [source], shape, "Pool2D", **window)
        window |= {"dilationHFactor": tall, "dilationWFactor": wide}
        weights, bias = self._constants[node.input[1]], self._bias(node, shape[-1])
        if options.get("group", 1) == file.shape(source)[-1] == shape[-1]:
            inputs = [source, file.constant(weights.transpose(1, 2, 3, 0)), bias]
            return file.apply("DEPTHWISE_CONV_2D", inputs, shape, "DepthwiseConv2D", depthMultiplier=1, **window)
        return file.apply(
            "CONV_2D", [source, file.weights(weights.transpose(_TO_LAST)), bias], shape, "Conv2D", **window
        )

    def _bias(self, node: onnx.NodeProto, width: int) -> int:
        return self._file.constant(self._constants[node.input[2]] if node.input[2:] else np.zeros(width))

    def _elementwise(self, node: onnx.NodeProto, options: dict[str, Any], shape: list[int], last: bool) -> int:
        file, fetch = self._file, self._channels_last if last else self._channels_first
        if node.op_type in _ELEMENTWISE:
            return file.apply(_ELEMENTWISE[node.op_type], [fetch(name) for name in node.input], shape)
        if node.op_type == "Gelu":
            return file.apply(
                "GELU", [fetch(node.input[0])], shape, "Gelu", approximate=options.get("approximate") == b"tanh"
            )
        given = [self._constants.get(name) for name in node.input[1:]]
        steps: dict[str, object]
        if node.op_type == "Clip":
            steps = dict(zip(("MAXIMUM", "MINIMUM"), given, strict=False))
        elif node.op_type == "HardSigmoid":
            steps = {"MUL": options.get("alpha", 0.2), "ADD": options.get("beta", 0.5), "MAXIMUM": 0, "MINIMUM": 1}
        else:
            along = [-1] if last else [-1] + [1] * (len(shape) - 2)
            scale, shift, mean, variance = (self._constants[name].reshape(along) for name in node.input[1:])
            scale = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
            steps = {"MUL": scale, "ADD": shift - mean * scale}
        result = fetch(node.input[0])
        for operator, operand in steps.items():
            if operand is not None:
                result = file.apply(operator, [result, file.constant(operand)], shape)
        return result

    def _slice(self, name: str, begin: list[int], size: list[int]) -> int:
        bounds = [self._file.constant(values, "int32") for values in (begin, size)]
        return self._file.apply("SLICE", [self._channels_first(name), *bounds], size)

    def _reduce(self, operator: str, source: int, axes: object, shape: list[int]) -> int:
        keep = len(shape) == len(self._file.shape(source))
        return self._file.apply(operator, [source, self._file.constant(axes, "int32")], shape, "Reducer", keepDims=keep)

    def _general(self, node: onnx.NodeProto, options: dict[str, Any], shape: list[int]) -> int:
        file, source, given = self._file, self._channels_first(node.input[0]), node.input[1:]
        before, axis = file.shape(source), options.get("axis", -1)
        second = self._constants.get(given[0]) if given else None
        match node.op_type:
            case "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity":
                return file.reshape(source, shape)
            case "Transpose":
                return file.transpose(source, options["perm"])
            case "Concat":
                inputs = [source, *map(self._channels_first, given)]
                return file.apply("CONCATENATION", inputs, shape, "Concatenation", axis=axis)
            case "Gather" if second is not None:
                axis = options.get("axis", 0)
                return file.apply(
                    "GATHER", [source, file.constant(second % before[axis], "int32")], shape, "Gather", axis=axis
                )
            case "Slice" if (
                second is not None and len(given) > 2 and all(np.all(self._constants[name] == 1) for name in given[3:])
            ):
                starts = dict(zip((self._constants[given[2]] % len(before)).tolist(), second.tolist(), strict=True))
                return self._slice(
                    node.input[0], [starts.get(place, 0) % size for place, size in enumerate(before)], shape
                )
            case "GlobalAveragePool":
                return self._reduce("MEAN", source, range(2, len(shape)), shape)
            case kind if kind in _REDUCTIONS:
                axes = options.get("axes", range(len(before))) if second is None else second
                return self._reduce(_REDUCTIONS[kind], source, axes, shape)
            case "Softmax" if axis % len(shape) == len(shape) - 1:
                return file.apply("SOFTMAX", [source], shape, "Softmax", beta=1)
            case "Gemm" | "MatMul" if second is not None and second.ndim == 2 and not options.get("transA"):
                inputs = [
                    source,
                    file.weights(second if options.get("transB") else second.T),
                    self._bias(node, shape[-1]),
                ]
                return file.apply("FULLY_CONNECTED", inputs, shape, "FullyConnected", keepNumDims=True)
            case "MatMul":
                return file.apply("BATCH_MATMUL", [source, self._channels_first(given[0])], shape, "BatchMatMul")
            case "LayerNormalization" if axis % len(shape) == len(shape) - 1:
                narrow = [*shape[:-1], 1]
                result = file.apply("SUB", [source, self._reduce("MEAN", source, [-1], narrow)], shape)
                variance = self._reduce("MEAN", file.apply("SQUARE", [result], shape), [-1], narrow)
                variance = file.apply("ADD", [variance, file.constant(options.get("epsilon", 1e-5))], narrow)
                result = file.apply("MUL", [result, file.apply("RSQRT", [variance], narrow)], shape)
                for operator, name in zip(("MUL", "ADD"), given, strict=False):
                    result = file.apply(operator, [result, self._channels_first(name)], shape)
                return result
        raise _unsupported(node)


def _unsupported(node: onnx.NodeProto) -> RinglessError:
    return RinglessError(
        f"this network has a {node.op_type} layer that Ringless cannot write for LiteRT. "
        "Run the command again without --format tflite; the training is kept."
    )


def write_litert(exact: Path, int8: Path) -> None:
    int8.write_bytes(_Translation(onnx.shape_inference.infer_shapes(onnx.load(exact)).graph).packed)
