"""Building blocks of the networks that hear. They fuse into single int8 operations."""

from torch import nn

Pair = int | tuple[int, int]


def convolution(inputs: int, outputs: int, stride: Pair = 1, size: Pair = 3, padding: Pair = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )
