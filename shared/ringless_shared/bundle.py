"""The bundle format: a folder of model files and a signed manifest that lists them."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, ValidationError, model_validator

from ringless_shared import durable
from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.messages import Offer
from ringless_shared.records import Sha256

FORMAT = 1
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


class File(Frozen):
    sha256: Sha256
    size: int = Field(gt=0, le=2_000_000_000)


class Manifest(Frozen):
    format: Literal[1] = 1
    name: FileName
    created: str
    finder: FinderSpec | None = None
    sight: SightSpec | None = None
    files: dict[FileName, File]

    @model_validator(mode="after")
    def _lists_its_models(self) -> Self:
        if set(self.files) != set(needed_files(self.finder, self.sight)):
            raise ValueError("the files are not those that the models name")
        return self


def needed_files(finder: FinderSpec | None, sight: SightSpec | None) -> list[str]:
    return ([finder.model] if finder else []) + ([sight.model, sight.gallery] if sight else [])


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
    if public_key is not None:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
            key.verify(bytes.fromhex(offer.signature), offer.manifest.encode())
        except InvalidSignature:
            raise RinglessError("the bundle was not signed by this study") from None
    try:
        return Manifest.model_validate_json(offer.manifest)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("format",):
            found = json.loads(offer.manifest)["format"]
            raise RinglessError(f"the bundle has format {found}, not {FORMAT}. Upgrade Ringless.") from None
        raise RinglessError(f"the bundle's manifest is damaged: {explain(error)}") from None


def verify(folder: Path, public_key: str | None) -> Manifest:
    manifest = read_manifest(read_offer(folder), public_key)
    for name, file in manifest.files.items():
        if not (folder / name).is_file() or durable.sha256(folder / name) != file.sha256:
            raise RinglessError(f"{name} in bundle {manifest.name} is missing or damaged")
    return manifest
