"""The finder's network and its loss. Plain convolutions and ReLU only, since those survive int8."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from ringless_models.training.backbones import load_backbone, start_from_file
from ringless_models.vision.finder import MASK_STRIDE, REACH, STRIDE

LAYERS = 16
UNSURE = 255
"""In a map of which bird owns each pixel, 0 is background and this is neither."""

_MASKS_PER_BATCH = 96


def _mix(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def _spread(inputs: int, outputs: int, size: int) -> nn.Sequential:
    spatial = nn.Conv2d(inputs, inputs, size, padding=size // 2, groups=inputs, bias=False)
    return nn.Sequential(spatial, nn.BatchNorm2d(inputs), _mix(inputs, outputs))


def _double(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class FinderNetwork(nn.Module):
    def __init__(self, backbone: str, weights: str | None) -> None:
        super().__init__()
        self.backbone = load_backbone(backbone, weights, features_only=True, out_indices=(-4, -3, -2, -1))
        start_from_file(self.backbone, weights, backbone)
        at4, at8, at16, at32 = self.backbone.feature_info.channels()
        self.from32 = nn.Sequential(_mix(at32, 96), _spread(96, 96, 5))
        self.from16, self.join16 = _mix(at16, 96), nn.Sequential(_spread(96, 96, 5), _spread(96, 64, 5))
        self.from8, self.join8 = _mix(at8, 64), _spread(64, 64, 3)
        self.head = nn.Sequential(_spread(64, 64, 5), _spread(64, 64, 3))
        self.score, self.sides, self.blend = (nn.Conv2d(64, count, 1) for count in (1, 4, LAYERS))
        self.coarse, self.from4 = _spread(64, 24, 3), _mix(at4, 24)
        self.layers = nn.Sequential(_spread(24, 24, 3), nn.Conv2d(24, LAYERS, 1))
        for layer, start in ((self.score, -3.0), (self.sides, 1.0)):
            assert layer.bias is not None
            nn.init.constant_(layer.bias, start)
            nn.init.normal_(layer.weight, std=0.02)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        at4, at8, at16, at32 = self.backbone(pictures)
        joined = self.join16(self.from16(at16) + _double(self.from32(at32)))
        joined = self.join8(self.from8(at8) + _double(joined))
        head = self.head(joined)
        layers = self.layers(self.from4(at4) + _double(self.coarse(joined)))
        return self.score(head), self.sides(head), self.blend(head), layers


def finder_loss(network: FinderNetwork, pictures: Tensor, owners: Tensor, boxes: Tensor) -> Tensor:
    """`owners` says which bird each input pixel shows; `boxes[picture, owner]` is that bird's box."""
    logits, sides, blends, layers = network(pictures)
    cells = owners[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].long()
    picture, row, column = torch.nonzero((cells > 0) & (cells != UNSURE), as_tuple=True)
    owner = cells[picture, row, column]
    truth = boxes[picture, owner]
    _, bird, sizes = torch.unique(picture * 256 + owner, return_inverse=True, return_counts=True)
    # Without this, one close bird would outweigh twenty far ones.
    weights = sizes[bird].float() ** -0.5
    weights = weights / weights.mean()

    centres = (torch.stack([column, row, column, row], 1) + 0.5) * STRIDE
    reach = sides.permute(0, 2, 3, 1)[picture, row, column] * REACH
    guess = centres + reach.abs() * reach.new_tensor([-1, -1, 1, 1])
    misfit = generalized_box_iou_loss(guess, truth)
    box_loss = (weights * (misfit + (-reach).relu().mean(1) / REACH)).sum()

    # A cell's score learns how well its own box fits, so that good boxes win the vote.
    wanted, counts = torch.zeros_like(cells, dtype=logits.dtype), (cells != UNSURE).float()
    wanted[picture, row, column] = (1 - misfit.detach()).clamp(min=0)
    counts[picture, row, column] = weights
    surprise = functional.binary_cross_entropy_with_logits(logits[:, 0], wanted, reduction="none")
    score_loss = (counts * surprise * (logits[:, 0].sigmoid() - wanted) ** 2).sum()
    total = (2 * score_loss + 2 * box_loss) / max(len(owner), 100)
    if not len(owner):
        return total

    some = torch.multinomial(weights, _MASKS_PER_BATCH, replacement=True)
    picture, row, column, owner, truth = (values[some] for values in (picture, row, column, owner, truth))
    blend = blends.permute(0, 2, 3, 1)[picture, row, column]
    # Pictures come in order, so that each one's layers are multiplied once and never copied.
    order = picture.argsort()
    parts = blend[order].split(torch.bincount(picture, minlength=len(layers)).tolist())
    masks = torch.cat([torch.tensordot(part, own, 1) for part, own in zip(parts, layers, strict=True)])
    picture, owner, truth = picture[order], owner[order], truth[order]
    shown = owners[picture, 1::2, 1::2] == owner[:, None, None]
    cover = functional.avg_pool2d(shown.float(), MASK_STRIDE // 2)
    ys, xs = ((torch.arange(side, device=masks.device) + 0.5) * MASK_STRIDE for side in masks.shape[1:])
    left, top, right, bottom = (truth + truth.new_tensor([-6, -6, 6, 6])).T[..., None, None]
    near = (xs >= left) & (xs <= right) & (ys[:, None] >= top) & (ys[:, None] <= bottom)
    wrong = functional.binary_cross_entropy_with_logits(masks, cover, reduction="none")
    return total + 5 * ((wrong * near).sum((1, 2)) / near.sum((1, 2))).mean()
