"""A study's choices about training. Kept apart from `training`, so that reading them does not load torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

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


class SoundSettings(Frozen):
    """What is not given here or by the preset is inferred from the study's calls."""

    preset: Literal["kiwi"] | None = None
    rate: int | None = Field(None, ge=8000, le=96_000)
    band: tuple[float, float] | None = None
    call_seconds: float | None = Field(None, ge=0.1, le=120)

    @model_validator(mode="after")
    def _band_fits(self) -> Self:
        filled = self.filled()
        if filled.band and not 0 <= filled.band[0] <= filled.band[1] - 100 <= (filled.rate or 96_000) / 2 - 100:
            raise ValueError("band is a low and a high frequency in Hz, at least 100 apart and within half the rate")
        return self

    def filled(self) -> "SoundSettings":
        preset = {"rate": 8000, "band": (500.0, 4000.0), "call_seconds": 30.0} if self.preset else {}
        return self.model_copy(update={name: value for name, value in preset.items() if getattr(self, name) is None})


class DetectorSettings(Frozen):
    steps: int = Field(700, gt=0)


class VoiceSettings(Frozen):
    recipe: Literal["compact", "kiwinet"] = "compact"
    steps: int | None = Field(None, gt=0)
    least_snr: float = 6
    strangers_accepted: float = Field(0.05, gt=0, lt=1)
    kiwinet_size: int = Field(224, ge=32, le=512, multiple_of=32)
