"""Running a model file, whichever runtime its format needs."""

from pathlib import Path
from typing import Protocol

import numpy as np

from ringless_shared.errors import RinglessError


class Runtime(Protocol):
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        """Float outputs for one float input of shape (1, channels, height, width)."""


class OnnxRuntime:
    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning threads would spend a station's battery between pictures.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Each model would otherwise keep the most that it ever needed, though only one runs at a time.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no base class of their own.
            raise RinglessError(f"onnxruntime {onnxruntime.__version__} cannot load {path.name}: {error}") from None
        self._input = self._session.get_inputs()[0].name

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: batch})


class LiteRuntime:
    def __init__(self, path: Path, threads: int) -> None:
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError:
            raise RinglessError("a tflite bundle needs Ringless's [litert] extra") from None
        self._runner = Interpreter(model_path=str(path), num_threads=threads).get_signature_runner()
        (self._input,) = self._runner.get_input_details()

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        outputs = self._runner(**{self._input: batch})
        return [outputs[name] for name in sorted(outputs)]


def load_runtime(path: Path, threads: int = 1) -> Runtime:
    return LiteRuntime(path, threads) if path.suffix == ".tflite" else OnnxRuntime(path, threads)
