"""ImageNet weights for VGG19 that are made from VGG16's, for where VGG19's own cannot be downloaded.

VGG19 has one more convolution at the end of each of its last three blocks. These start as the identity, which
changes nothing after a ReLU, so the network computes exactly what VGG16 does.
"""

from pathlib import Path

import timm
from safetensors.torch import save_file
from torch import nn

from benchmarks.harness import WORK

_EXTRA_LAYERS = (16, 25, 34)


def vgg19_from_vgg16() -> Path:
    """A file for `--weights`, with the keys of timm's `vgg19`."""
    if not (path := WORK / "vgg19-from-vgg16.safetensors").exists():
        given, network = timm.create_model("vgg16.tv_in1k", pretrained=True), timm.create_model("vgg19")
        sources = (layer for layer in given.features if isinstance(layer, nn.Conv2d))
        for place, layer in enumerate(network.features):
            if place in _EXTRA_LAYERS:
                nn.init.dirac_(layer.weight)
                nn.init.zeros_(layer.bias)
            elif isinstance(layer, nn.Conv2d):
                layer.load_state_dict(next(sources).state_dict())
        network.pre_logits, network.head = given.pre_logits, given.head
        WORK.mkdir(exist_ok=True)
        save_file(network.state_dict(), path)
    return path
