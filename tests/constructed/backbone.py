"""A stand-in for the best answer's backbone, which needs no download and knows little: the colour of each patch."""

import numpy as np
import onnx

from constructed.models import _model
from ringless_models.matching.backbone import INPUT
from ringless_server.inference.best.cache import BACKBONE_FILE, cache_of


def install_backbone(study):
    patch = [INPUT.width // 12] * 2
    model = _model(
        (1, 3, INPUT.height, INPUT.width),
        {"tokens": (1, 145, 4)},
        f"""
        colours = AveragePool <kernel_shape = {patch}, strides = {patch}> (picture)  grid = Conv (colours, mix, offset)
        shape = Constant <value_ints = [1, 4, 144]> ()  rows = Reshape (grid, shape)
        patches = Transpose <perm = [0, 2, 1]> (rows)  whole = ReduceMean <axes = [1]> (patches)
        tokens = Concat <axis = 1> (whole, patches)
        """,
        mix=np.eye(4, 3)[..., None, None],
        offset=[0, 0, 0, 1],
    )
    cache_of(study).mkdir(parents=True)
    onnx.save(model, cache_of(study) / BACKBONE_FILE)
