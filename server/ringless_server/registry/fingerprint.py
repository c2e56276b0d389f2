"""Telling whether a model's data and settings are what they were."""

import hashlib
from pathlib import Path

from pydantic_core import to_json

from ringless_models.vision.outlines import Outlined
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


def fingerprint(*parts: object) -> str:
    """It leaves out where the study's folder is, so that moving a study retrains nothing."""
    digest = hashlib.sha256()
    for part in parts:
        for item in part if isinstance(part, list) else [part]:
            plain = (item.path.name, item.outlines) if isinstance(item, Outlined) else item
            digest.update(to_json(plain) + b"\n")
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def weights_mark(weights: str | None) -> str | None:
    if weights in (None, "none"):
        return weights
    if not Path(str(weights)).is_file():
        raise RinglessError(f"the weights file {weights} does not exist")
    return durable.sha256(Path(str(weights)))


def seed_mark(seed: int) -> list[int]:
    """The usual seed leaves a fingerprint as it was before there was a `--seed`."""
    return [seed] if seed else []
