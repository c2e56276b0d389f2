"""Large pretrained models that outline birds on the server, for the small finder to learn from."""

from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torchvision.models.detection import MaskRCNN, MaskRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from ringless_models.training.backbones import read_weights
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job, best_device, fit
from ringless_models.training.quiet import quiet
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.outlines import Outline, Outlined, trace
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.preprocessing import shrink, to_input
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import Preprocessing

DETR, SAM = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"

_LONG_SIDE = 768
_SURE, _POSSIBLE = 0.8, 0.3
_COCO_BIRD = 16


class Teacher(Protocol):
    def outline(self, picture: Image.Image) -> list[Outline]: ...


@quiet()
def _from_hub(kind: str, name: str, **options: object) -> Any:  # noqa: ANN401
    import transformers  # It takes seconds to load, and a study with outlines may never need it.

    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(name, **options)
    except OSError as error:
        raise RinglessError(
            f"could not get {name} ({str(error).splitlines()[0][:100]}). "
            'Go online once, or set finder.teacher = "none" and import outlines.'
        ) from None


def _tensor(picture: Image.Image) -> torch.Tensor:
    settings = Preprocessing(width=picture.width, height=picture.height)
    return torch.from_numpy(to_input(np.asarray(picture)[None], settings)).to(best_device())


def _distinct(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """The possible birds, surest first, less those that repeat a surer one."""
    kept: list[int] = []
    for index in np.argsort(-scores):
        big_enough = (boxes[index, 2:] - boxes[index, :2]).min() >= 4
        if scores[index] >= _POSSIBLE and big_enough and not (overlaps(boxes[index], boxes[kept]) > 0.6).any():
            kept.append(int(index))
    return kept


class Sam:
    """Draws the outline inside a box. At half its usual resolution it is four times as quick."""

    _SIDE = 512

    @cached_property
    def _model(self) -> Any:  # noqa: ANN401
        config = _from_hub("Sam2Config", SAM)
        config.prompt_encoder_config.image_size = self._SIDE
        config.vision_config.backbone_config.image_size = [self._SIDE] * 2
        config.vision_config.backbone_feature_sizes = [[self._SIDE // stride] * 2 for stride in (4, 8, 16)]
        return _from_hub("Sam2Model", SAM, config=config).to(best_device()).eval()

    @torch.inference_mode()
    def complete(self, picture: Image.Image, outlines: list[Outline]) -> list[Outline]:
        """The same outlines, with polygons for those that are only boxes."""
        bare = [index for index, outline in enumerate(outlines) if not outline.polygons]
        if not bare:
            return outlines
        boxes = np.array([outlines[index].box for index in bare])
        prompts = torch.tensor(boxes * self._SIDE / (picture.size * 2), dtype=torch.float32, device=best_device())
        pixels = _tensor(picture.resize((self._SIDE, self._SIDE)))
        masks = self._model(pixel_values=pixels, input_boxes=prompts[None], multimask_output=False).pred_masks[0, :, 0]
        completed = list(outlines)
        for index, box, logits in zip(bare, boxes, masks.cpu().numpy(), strict=True):
            margin = 0.05 * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
            left, top, right, bottom = (box + margin).clip(0).astype(int)
            mask = np.zeros(picture.size[::-1], bool)
            mask[top:bottom, left:right] = cv2.resize(logits, picture.size)[top:bottom, left:right] > 0
            completed[index] = outlines[index].model_copy(update={"polygons": trace(mask)})
        return completed


class DetrSam:
    def __init__(self) -> None:
        self._detr = _from_hub("DetrForObjectDetection", DETR).to(best_device()).eval()
        self._sam = Sam()

    @torch.inference_mode()
    def outline(self, picture: Image.Image) -> list[Outline]:
        found = self._detr(pixel_values=_tensor(shrink(picture, _LONG_SIDE, _LONG_SIDE)))
        scores = found.logits[0].softmax(-1)[:, _COCO_BIRD].cpu().numpy()
        centres, sizes = np.split(found.pred_boxes[0].cpu().numpy(), 2, axis=1)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1) * (picture.size * 2)
        outlines = [
            Outline(box=boxes[index].tolist(), sure=bool(scores[index] >= _SURE)) for index in _distinct(boxes, scores)
        ]
        return self._sam.complete(picture, outlines)


class MaskRcnn:
    """The teacher of Ferreira et al. `weights` is a file, or None for torchvision's COCO weights."""

    def __init__(self, weights: str | None, long_side: int = _LONG_SIDE) -> None:
        self._long_side = long_side
        backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
        self._model = MaskRCNN(backbone, 91, min_size=long_side, max_size=long_side, box_detections_per_img=30)
        try:
            state = read_weights(Path(weights)) if weights else MaskRCNN_ResNet50_FPN_Weights.COCO_V1.get_state_dict()
            self._model.load_state_dict(state)
        except OSError as error:
            raise RinglessError(
                f"could not get Mask R-CNN's weights ({error}). Go online once, or set finder.teacher_weights."
            ) from None
        except RuntimeError:
            raise RinglessError(f"{weights} does not hold weights for torchvision's Mask R-CNN R50 FPN") from None
        for layer in self._model.modules():
            if isinstance(layer, FrozenBatchNorm2d):
                layer.eps = 0  # As the COCO weights were trained.
        self._model.to(best_device()).eval()

    def fine_tune(self, job: Job, examples: list[Outlined], epochs: int = 10) -> None:
        def draw(random: Generator, _: int) -> Example:
            example = examples[random.integers(len(examples))]
            picture = open_picture(example.path)
            small = shrink(picture, self._long_side, self._long_side)
            scale = max(small.size) / max(picture.size)
            birds = [outline for outline in example.outlines if outline.sure]
            boxes = np.array([bird.box for bird in birds], np.float32).reshape(-1, 4) * np.float32(scale)
            masks = np.array([bird.mask(*small.size, scale) for bird in birds], np.uint8).reshape(-1, *small.size[::-1])
            return np.asarray(small).transpose(2, 0, 1) / np.float32(255), boxes, masks

        def loss_of(pictures: torch.Tensor, boxes: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
            labels = torch.full((boxes.shape[1],), _COCO_BIRD, device=boxes.device)
            losses = self._model(list(pictures), [{"boxes": boxes[0], "masks": masks[0], "labels": labels}])
            return torch.stack(list(losses.values())).sum()

        learning = [part for part in self._model.parameters() if part.requires_grad]
        optimiser = torch.optim.SGD(learning, 1e-3, momentum=0.9)
        fit(job, "the teacher", self._model, optimiser, Batches(draw, 1), loss_of, job.cut(epochs * len(examples)))

    @torch.inference_mode()
    def outline(self, picture: Image.Image) -> list[Outline]:
        pixels = torch.from_numpy(np.asarray(picture).transpose(2, 0, 1) / np.float32(255))
        found = {name: value.cpu().numpy() for name, value in self._model([pixels.to(best_device())])[0].items()}
        boxes, scores = found["boxes"], found["scores"] * (found["labels"] == _COCO_BIRD)
        return [
            Outline(
                box=boxes[index].tolist(),
                polygons=trace(found["masks"][index, 0] > 0.5),
                sure=bool(scores[index] >= _SURE),
            )
            for index in _distinct(boxes, scores)
        ]
