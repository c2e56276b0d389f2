"""The four constructed models, and a way to have Ringless's own retrain put them into its bundles."""

import importlib
import pkgutil
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from ringless_models.sound.detector import STEP
from ringless_models.vision.finder import MASK_STRIDE, REACH, STRIDE
from ringless_shared.protocol.bundle import Preprocessing


def _model(shape, outputs, nodes, **weights):
    results = ", ".join(f"float{list(sizes)} {name}" for name, sizes in outputs.items())
    header = f'<ir_version: 8, opset_import: ["": 17]> constructed (float{list(shape)} picture) => ({results})'
    model = onnx.parser.parse_model(f"{header} {{{nodes}}}")
    for name, values in weights.items():
        exact = getattr(values, "dtype", None) == np.int8
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, None if exact else "f"), name))
    return model


def _tiles(height, width=None):
    return f"<kernel_shape = {[height, width or height]}, strides = {[height, width or height]}>"


_NEIGHBOURS = "<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>"


def finder(shape):
    """Each patch of strong colour is a bird. Its outermost places spread through it, and so give every cell its box."""
    *_, height, width = shape
    across, down, levels = np.arange(width), np.arange(height), Preprocessing(width=width, height=height)
    spreads = max(height, width) // MASK_STRIDE
    spreading = "".join(
        f"near{turn} = MaxPool {_NEIGHBOURS} (far{turn})  far{turn + 1} = Mul (near{turn}, body)\n"
        for turn in range(spreads)
    )
    cells, mask = (height // STRIDE, width // STRIDE), (height // MASK_STRIDE, width // MASK_STRIDE)
    return _model(
        shape,
        {"score": (1, 1, *cells), "sides": (1, 4, *cells), "blend": (1, 1, *cells), "layers": (1, 1, *mask)},
        f"""
        scaled = Mul (picture, std)  colours = Add (scaled, mean)
        most = ReduceMax <axes = [1]> (colours)  least = ReduceMin <axes = [1]> (colours)
        strength = Sub (most, least)  beyond = Sub (strength, strong_colour)  strong = Mul (beyond, huge)
        specks = HardSigmoid (strong)
        swollen = MaxPool {_NEIGHBOURS} (specks)  inverse = Neg (swollen)
        shrunk = MaxPool {_NEIGHBOURS} (inverse)  bird = Neg (shrunk)

        places = Add (columns, rows)  covered = Mul (places, bird)
        far0 = MaxPool {_tiles(MASK_STRIDE)} (covered)  body = MaxPool {_tiles(MASK_STRIDE)} (bird)
        {spreading}
        edges = MaxPool {_tiles(STRIDE // MASK_STRIDE)} (far{spreads})  middles = AveragePool {_tiles(STRIDE)} (places)
        between = Sub (edges, middles)  pixels = Add (between, half)  reaches = Div (pixels, reach)
        sides = Relu (reaches)

        blend = AveragePool {_tiles(STRIDE)} (bird)  full = Sub (blend, mostly)  score = Mul (full, steepness)
        cover = AveragePool {_tiles(MASK_STRIDE)} (bird)  layers = Sub (cover, half)
        """,
        mean=np.reshape(levels.mean, (3, 1, 1)),
        std=np.reshape(levels.std, (3, 1, 1)),
        columns=np.array([width - across, 0 * across, across + 1, 0 * across])[None, :, None],
        rows=np.array([0 * down, height - down, 0 * down, down + 1])[..., None],
        **{"strong_colour": 0.4, "huge": 1e9, "half": 0.5, "reach": REACH, "mostly": 0.75, "steepness": 16},
    )


def sight(shape):
    """The embedding is the hue in each of 8 by 8 tiles."""
    tile = shape[2] // 8, shape[3] // 8
    hues = np.array([[7, -7, 0], [4, 4, -8]], np.int8)[..., None, None]
    return _model(
        shape,
        {"embedding": (1, 128)},
        f"""
        filters = DequantizeLinear (hues, scale)
        tiles = Conv {_tiles(*tile)} (picture, filters)  embedding = Flatten (tiles)
        """,
        hues=np.tile(hues, tile),
        scale=0.1 / np.prod(tile),
    )


def detector(shape):
    """Two or more notes in the band's lower half are a female, in its upper half a male, and in both a duet."""
    *_, rows, frames = shape
    halves = np.repeat(np.eye(2), rows // 2, 1)
    return _model(
        shape,
        {"logits": (1, 4, 1, frames // STEP)},
        f"""
        steps = AveragePool {_tiles(1, STEP)} (picture)  usual = ReduceMean <axes = [2]> (steps)
        above = Sub (steps, usual)  loud = Greater (above, note)
        around = MaxPool <kernel_shape = [3, 1], pads = [1, 0, 1, 0]> (steps)  peak = Equal (steps, around)
        both = And (loud, peak)  notes = Cast <to = 1> (both)  counts = Conv (notes, halves)
        bridged = MaxPool <kernel_shape = [1, 3], pads = [0, 1, 0, 1]> (counts)
        surplus = Sub (bridged, chord)  calling = Tanh (surplus)  logits = Conv (calling, kinds)
        """,
        note=1.3,
        chord=1.5,
        halves=halves[:, None, :, None],
        # Noise, duet, female and male.
        kinds=3 * np.array([[-1, -1], [1, 1], [1, -1], [-1, 1]])[..., None, None],
    )


def voice(shape):
    """The embedding is the level at each frequency."""
    nodes = "levels = ReduceMean <axes = [3]> (picture)  embedding = Flatten (levels)"
    return _model(shape, {"embedding": (1, shape[2])}, nodes)


def _useless(model):
    """The same model, with every input taken for a blank one."""
    for node in model.graph.node:
        node.input[:] = ["blank" if name == "picture" else name for name in node.input]
    model.graph.initializer.append(numpy_helper.from_array(np.float32(0), "zero"))
    model.graph.node.insert(0, onnx.helper.make_node("Mul", ["picture", "zero"], ["blank"]))
    return model


def _as_litert(model, file):
    """The writer takes float models, so int8 weights are first multiplied out."""
    from ringless_models.training.litert import write_litert

    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "DequantizeLinear"]:
        values, scale = (weights[name] for name in node.input)
        model.graph.initializer.append(numpy_helper.from_array(values * scale, node.output[0]))
        model.graph.node.remove(node)
    onnx.save(model, file)
    write_litert(file, file.with_suffix(".tflite"))
    return file.with_suffix(".tflite")


@contextmanager
def in_place_of_training(take_steps=False):
    """In this process, a retrain takes no training step and exports constructed models. All else in it is real.

    A trial (`--steps`) gives a useless model, as a real one would. With `take_steps`, only the export is replaced.
    """
    from ringless_models import training
    from ringless_models.training.export import export
    from ringless_models.training.loop import fit, save_state

    def construct(job, name, network, samples, *_, **__):
        model = {"finder": finder, "sight": sight, "detector": detector, "voice": voice}[name.split("-")[0]]
        model = model((1, *samples.shape[1:]))
        model.doc_string = job.folder.name  # Another training gives another file.
        job.folder.mkdir(parents=True, exist_ok=True)
        files = job.folder / f"{name}-float.onnx", job.folder / f"{name}.onnx"
        for file in files:
            onnx.save(_useless(onnx.ModelProto.FromString(model.SerializeToString())) if job.steps else model, file)
        return (files[0], _as_litert(model, files[1])) if job.format == "tflite" else files

    with pytest.MonkeyPatch.context() as patch:
        names = [found.name for found in pkgutil.walk_packages(training.__path__, f"{training.__name__}.")]
        for module in list(map(importlib.import_module, names)):
            if getattr(module, "export", None) is export:
                patch.setattr(module, "export", construct)
            if getattr(module, "fit", None) is fit and not take_steps:
                patch.setattr(module, "fit", lambda *_, **__: None)
            if getattr(module, "save_state", None) is save_state and not take_steps:
                # An untrained network's weights would be most of what each copy of a study writes.
                patch.setattr(module, "save_state", lambda _, path: save_state({}, path))
        yield
