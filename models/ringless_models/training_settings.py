"""A study's choices about training. Kept apart from `training`, so that reading them does not load torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ringless_shared.frozen import Frozen

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"

AUTO = "auto"
"""In place of a recipe: measure those that are `compared`, and ship the best."""


@dataclass(frozen=True)
class RecipeEntry:
    """`path` is the class, within `ringless_models.training`.

    A recipe that `learns` trains a network on the labels. One that is `per_kind` has a network for each kind of call.
    One that `needs_download` is no use without its own pretrained weights, so is not compared under `--weights`.
    """

    path: str
    compared: bool = True
    learns: bool = True
    per_kind: bool = False
    needs_download: bool = False
    onnx_only: bool = False

    def load(self) -> type:
        return resolve_name(f"ringless_models.training.{self.path}")


SIGHT_RECIPES = {
    "pretrained": RecipeEntry("sight.pretrained:PretrainedRecipe", learns=False, needs_download=True, onnx_only=True),
    "compact": RecipeEntry("sight.compact:CompactRecipe"),
    "vgg19": RecipeEntry("sight.vgg19:Vgg19Recipe", compared=False),
}
VOICE_RECIPES = {
    "spectral": RecipeEntry("voice.spectral:SpectralRecipe", learns=False),
    "compact": RecipeEntry("voice.compact:CompactVoiceRecipe"),
    "kiwinet": RecipeEntry("voice.kiwinet:KiwiNetRecipe", compared=False, per_kind=True),
}


def _among(recipes: dict[str, RecipeEntry]) -> AfterValidator:
    def check(name: str) -> str:
        if name != AUTO and name not in recipes:
            raise ValueError(f"must be {AUTO}, {', '.join(recipes)}")
        return name

    return AfterValidator(check)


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
    blur: bool = False
    enclosure: bool = False


class PretrainedSettings(Frozen):
    """With no `size`, it follows the size of the study's crops and what the stations can run."""

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    size: int | None = Field(None, ge=28, le=518)


class SightSettings(Frozen):
    """`backbone`, `size`, `steps` and `side_view` are for recipe `compact`. With no `side_view`, the data decides."""

    recipe: Annotated[str, _among(SIGHT_RECIPES)] = AUTO
    backbone: str = BACKBONE
    size: int = Field(128, ge=32, le=512)
    steps: int | None = Field(None, gt=0)
    masked: bool = True
    side_view: bool | None = None
    strangers_accepted: float = Field(0.05, gt=0, lt=1)
    pretrained: PretrainedSettings = PretrainedSettings()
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
    recipe: Annotated[str, _among(VOICE_RECIPES)] = AUTO
    steps: int | None = Field(None, gt=0)
    least_snr: float = 6
    strangers_accepted: float = Field(0.05, gt=0, lt=1)
    kiwinet_size: int = Field(224, ge=32, le=512, multiple_of=32)
