"""The bundle format: a folder of model files and a signed manifest that lists them."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field, ValidationError, model_validator

from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable
from ringless_shared.protocol.messages import Offer
from ringless_shared.protocol.signed import is_signed
from ringless_shared.records import Name, Sha256

FORMAT = 3
MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"

FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$")]


class Preprocessing(Frozen):
    """A network's input: RGB of this size, scaled to [0, 1], less `mean`, over `std`.

    With `own_levels`, each picture's own channel means and contrast take their place, which evens out light and haze.
    """

    width: int = Field(gt=0, le=4096)
    height: int = Field(gt=0, le=4096)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    own_levels: bool = False


class FinderSpec(Frozen):
    """A bird scores at least `threshold`. One that scores at least `doubt` may be there, which spoils a label."""

    model: FileName
    input: Preprocessing
    threshold: float
    doubt: float


class SightSpec(Frozen):
    """`mirror` joins the embeddings of a crop and its mirror image."""

    model: FileName
    gallery: FileName
    recipe: str
    input: Preprocessing
    masked: bool
    mirror: bool


class SoundInput(Frozen):
    """A spectrogram: sound at `rate`, in Hann windows of `window` samples every `hop`, from `low` to `high` Hz."""

    rate: int = Field(ge=2000, le=192_000)
    low: float = Field(ge=0)
    high: float = Field(gt=0)
    call_seconds: float = Field(gt=0, le=120)
    window: int = Field(ge=16, le=16_384)
    hop: int = Field(gt=0)

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.rate


class DetectorSpec(Frozen):
    """The model's first output is for noise, and the others for `kinds`."""

    model: FileName
    input: SoundInput
    kinds: tuple[Name, ...] = Field(min_length=1)


class VoiceSpec(Frozen):
    """For one kind of call. Kinds may share a model, and never share a gallery.

    `size` is the frames in a window for `compact`, the picture's side for `kiwinet`, and the number of measurements
    for `spectral`, which came with format 3.
    """

    model: FileName
    gallery: FileName
    recipe: Literal["compact", "kiwinet", "spectral"]
    input: SoundInput
    size: int = Field(gt=0, le=4096)


class Models(Frozen):
    finder: FinderSpec | None = None
    sight: SightSpec | None = None
    detector: DetectorSpec | None = None
    voices: dict[Name, VoiceSpec] = {}

    @property
    def needed_files(self) -> set[str]:
        identifiers: list[VoiceSpec | SightSpec] = [*self.voices.values(), *([self.sight] if self.sight else [])]
        others = {part.model for part in (self.finder, self.detector) if part}
        return others | {file for part in identifiers for file in (part.model, part.gallery)}


class File(Frozen):
    sha256: Sha256
    size: int = Field(gt=0, le=2_000_000_000)


class Manifest(Models):
    format: Literal[1, 2, 3] = 2
    name: FileName
    created: str
    files: dict[FileName, File]

    @model_validator(mode="after")
    def _lists_its_models(self) -> Self:
        if set(self.files) != self.needed_files:
            raise ValueError("the files are not those that the models name")
        return self


def seal(folder: Path, manifest: Manifest, key: Ed25519PrivateKey) -> None:
    text = manifest.model_dump_json(indent=2)
    write_offer(folder, Offer(manifest=text, signature=key.sign(text.encode()).hex()))


def write_offer(folder: Path, offer: Offer) -> None:
    durable.write(folder / SIGNATURE, offer.signature.encode())
    durable.write(folder / MANIFEST, offer.manifest.encode())


def read_offer(folder: Path) -> Offer:
    try:
        return Offer(manifest=(folder / MANIFEST).read_bytes().decode(), signature=(folder / SIGNATURE).read_text())
    except (FileNotFoundError, ValueError):
        raise RinglessError(f"{folder} is not a bundle: it has no signed manifest") from None


def read_manifest(offer: Offer, public_key: str | None) -> Manifest:
    """With a key, only a manifest signed by its owner is accepted."""
    if public_key is not None and not is_signed(offer.manifest.encode(), offer.signature, public_key):
        raise RinglessError("the bundle was not signed by this study")
    try:
        return Manifest.model_validate_json(offer.manifest)
    except ValidationError as error:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            found = json.loads(offer.manifest)["format"]
            raise RinglessError(
                f"the bundle has format {found}; this release knows up to {FORMAT}. Upgrade Ringless."
            ) from None
        raise RinglessError(f"the bundle's manifest is damaged: {explain(error)}") from None


def verify(folder: Path, public_key: str | None) -> Manifest:
    manifest = read_manifest(read_offer(folder), public_key)
    for name, file in manifest.files.items():
        if not (folder / name).is_file() or durable.sha256(folder / name) != file.sha256:
            raise RinglessError(f"{name} in bundle {manifest.name} is missing or damaged")
    return manifest
