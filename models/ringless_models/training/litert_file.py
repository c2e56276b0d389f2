"""Building a LiteRT (.tflite) file, tensor by tensor."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32, "int8": schema.TensorType.INT8}
_FEWEST_QUANTISED = 1024
"""Smaller layers, such as a network's first, would save little and lose the most."""


class LiteFile:
    """A tensor is known by its number."""

    def __init__(self) -> None:
        self._tensors: list[schema.TensorT] = []
        self._buffers = [schema.BufferT()]
        self._operators: list[schema.OperatorT] = []
        self._codes: list[int] = []

    def shape(self, tensor: int) -> list[int]:
        return self._tensors[tensor].shape

    def tensor(self, shape: Sequence[int], **details: object) -> int:
        self._tensors.append(schema.TensorT(shape=list(shape), name=str(len(self._tensors)), **details))
        return len(self._tensors) - 1

    def constant(self, given: object, dtype: str = "float32", **details: object) -> int:
        values = np.asarray(given, dtype)
        self._buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(values.shape, type=_TYPES[dtype], buffer=len(self._buffers) - 1, **details)

    def weights(self, values: np.ndarray) -> int:
        """With a scale for each output channel, which is the first axis."""
        if values.size < _FEWEST_QUANTISED:
            return self.constant(values)
        scales = np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True).clip(1e-12) / 127
        quantization = schema.QuantizationParametersT(scale=scales.ravel().tolist(), zeroPoint=[0] * len(scales))
        return self.constant(np.rint(values / scales), "int8", quantization=quantization)

    def apply(self, operator: str, inputs: list[int], shape: Sequence[int], kind: str = "", **options: object) -> int:
        """`kind` names the operator's table of options."""
        if (code := getattr(schema.BuiltinOperator, operator)) not in self._codes:
            self._codes.append(code)
        step = schema.OperatorT(self._codes.index(code), inputs, [output := self.tensor(shape)])
        if kind:
            step.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            step.builtinOptions = getattr(schema, f"{kind}OptionsT")(**options)
        self._operators.append(step)
        return output

    def transpose(self, tensor: int, order: Sequence[int]) -> int:
        shape = [self.shape(tensor)[axis] for axis in order]
        return self.apply("TRANSPOSE", [tensor, self.constant(order, "int32")], shape)

    def reshape(self, tensor: int, shape: Sequence[int]) -> int:
        return self.apply("RESHAPE", [tensor, self.constant(shape, "int32")], shape)

    def packed(self, start: int, outputs: list[int]) -> bytes:
        signature = schema.SignatureDefT(
            [schema.TensorMapT("picture", start)],
            [schema.TensorMapT(f"output_{place}", tensor) for place, tensor in enumerate(outputs)],
            "serving_default",
        )
        codes = [schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code) for code in self._codes]
        graph = schema.SubGraphT(self._tensors, [start], outputs, self._operators)
        builder = flatbuffers.Builder()
        model = schema.ModelT(3, codes, [graph], buffers=self._buffers, signatureDefs=[signature])
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
