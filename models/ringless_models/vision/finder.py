"""Running the finder: a box, a mask and a score for each bird.

Every 8-pixel cell on a bird proposes that bird's box and a blend of the network's shared mask layers.
Proposals that agree are averaged, which is steadier than keeping the single best.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ringless_models.runtime import Runtime
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.preprocessing import letterbox, to_input
from ringless_shared.protocol.bundle import FinderSpec
from ringless_shared.records import Box

STRIDE = 8
MASK_STRIDE = 4
REACH = 32
"""Pixels of the input per unit of the network's distances to a box's sides."""

_MOST_BIRDS = 50
_AGREEING = 0.55
_VOTERS = 3
_MOSTLY_INSIDE = 0.6


@dataclass(frozen=True)
class Found:
    box: Box
    score: float
    _logits: np.ndarray
    _logit_box: Box

    def mask(self, width: int, height: int) -> Image.Image:
        """The bird's outline over its box, drawn at this size: 255 on the bird, 0 off it."""
        smooth = Image.fromarray(self._logits).resize((width, height), Image.Resampling.BILINEAR, self._logit_box)
        return Image.fromarray((np.asarray(smooth) > 0).astype(np.uint8) * 255)


class Finder:
    def __init__(self, runtime: Runtime, spec: FinderSpec) -> None:
        self._runtime = runtime
        self.spec = spec

    def _run(self, pixels: np.ndarray) -> list[np.ndarray]:
        return [out[0] for out in self._runtime.run(to_input(pixels[None], self.spec.input))]

    def outputs(self, picture: Image.Image) -> list[np.ndarray]:
        return self._run(letterbox(picture, self.spec.input)[0])

    def find(self, picture: Image.Image, least: float | None = None) -> list[Found]:
        """Birds that score `least` or more (by default the finder's threshold), surest first."""
        least = self.spec.threshold if least is None else least
        pixels, scale = letterbox(picture, self.spec.input)
        logits, sides, blends, layers = self._run(pixels)
        scores = 1 / (1 + np.exp(-logits[0].clip(-30, 30)))
        rows, columns = np.nonzero(scores > 0.05)
        scores, blends = scores[rows, columns], blends[:, rows, columns].T
        centres = (np.stack([columns, rows, columns, rows], 1) + 0.5) * STRIDE
        size = np.array(picture.size * 2)
        boxes = centres + sides[:, rows, columns].T.clip(0.02) * REACH * np.array([-1, -1, 1, 1])
        boxes = boxes.clip(0, np.minimum(size * scale, pixels.shape[1::-1] * 2))

        birds: list[Found] = []
        taken = np.zeros(layers.shape[1:], bool)
        waiting = np.argsort(-scores, kind="stable")
        waiting = waiting[(boxes[waiting, 2:] - boxes[waiting, :2]).min(1) >= 2]
        while len(waiting) and scores[waiting[0]] >= least and len(birds) < _MOST_BIRDS:
            agree = overlaps(boxes[waiting[0]], boxes[waiting])[0] >= _AGREEING
            voters, waiting = waiting[agree], waiting[~agree]
            score = float(scores[voters[:_VOTERS]].sum() / _VOTERS)
            if score < least:
                continue
            weights = scores[voters] ** 4 / (scores[voters] ** 4).sum()
            box = np.clip(weights @ boxes[voters], boxes[voters].min(0), boxes[voters].max(0))
            outline = np.tensordot(weights @ blends[voters], layers, 1).astype(np.float32)
            left, top, right, bottom = np.rint(box / MASK_STRIDE).astype(int)
            body = outline[top:bottom, left:right] > 0
            # A head or a tail of a bird already found is not another bird.
            if taken[top:bottom, left:right][body].sum() >= _MOSTLY_INSIDE * body.sum():
                continue
            taken[top:bottom, left:right] |= body
            in_picture = tuple(np.minimum(box / scale, size).tolist())
            birds.append(Found(in_picture, score, outline, tuple((box / MASK_STRIDE).tolist())))
        return sorted(birds, key=lambda bird: -bird.score)
