"""What each part of a retrain is told, and how it hands its files in."""

import shutil
from pathlib import Path
from typing import NamedTuple

from ringless_models.gallery import HELD_BACK
from ringless_models.training.identity import WEIGHTS
from ringless_shared.protocol.bundle import SightSpec, VoiceSpec


class Request(NamedTuple):
    """Files count up to the moment `as_of`. `asked` says that the user named this part, and must hear if it fails."""

    as_of: float
    draft: Path
    group: str
    asked: bool
    fresh: bool


def weights_of(draft: Path, spec: SightSpec | VoiceSpec) -> Path:
    return (draft / spec.model).with_suffix(f".{WEIGHTS}")


def take_files(folder: Path, draft: Path, spec: SightSpec | VoiceSpec) -> None:
    (draft / f"{HELD_BACK}{spec.gallery}").unlink(missing_ok=True)
    weights_of(draft, spec).unlink(missing_ok=True)
    if (folder / WEIGHTS).exists():
        shutil.copy(folder / WEIGHTS, weights_of(draft, spec))
    for file in (folder / spec.model, folder / spec.gallery, *folder.glob(f"{HELD_BACK}{spec.gallery}")):
        shutil.copy(file, draft)
