"""A study's choices about training. Kept apart from `training`, so that reading them does not load torch."""

from typing import Literal

from pydantic import Field

from ringless_shared.frozen import Frozen

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class FinderSettings(Frozen):
    backbone: str = BACKBONE
    size: int = Field(384, ge=96, le=1280, multiple_of=32)
    steps: int = Field(2400, gt=0)
    teacher: Literal["detr-sam", "mask-rcnn", "none"] = "detr-sam"
    teacher_weights: str | None = None
    sample: int = Field(400, ge=20)


class Vgg19Settings(Frozen):
    size: int = Field(224, ge=32, le=512, multiple_of=32)
    dropout: float = Field(0.5, ge=0, lt=1)
    flips: bool = True
    enclosure: bool = False


class SightSettings(Frozen):
    recipe: Literal["compact", "vgg19"] = "compact"
    backbone: str = BACKBONE
    size: int = Field(128, ge=32, le=512)
    steps: int | None = Field(None, gt=0)
    masked: bool = True
    side_view: bool = False
    strangers_accepted: float = Field(0.05, gt=0, lt=1)
    vgg19: Vgg19Settings = Vgg19Settings()
