"""What each part of a retrain is told, and its record of how it was set up."""

import hashlib
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import ringless_models
import ringless_server
import ringless_shared
from ringless_models.training import distributed
from ringless_models.training.loop import Job
from ringless_server.registry.fingerprint import weights_mark
from ringless_server.registry.training_setup import TrainingSetup
from ringless_shared.frozen import Frozen

_LIBRARIES = ("ringless", "torch", "timm", "onnxruntime", "numpy")


class Request(NamedTuple):
    """Files count up to the moment `as_of`. `asked` says that the user named this part, and must hear if it fails."""

    as_of: float
    draft: Path
    group: str
    asked: bool
    fresh: bool


def _code() -> str:
    digest = hashlib.sha256()
    for package in (ringless_shared, ringless_models, ringless_server):
        for file in sorted(Path(str(package.__file__)).parent.rglob("*.py")):
            digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def setup_of(job: Job, as_of: float, **settings: Frozen) -> TrainingSetup:
    return TrainingSetup(
        versions={name: version(name) for name in _LIBRARIES},
        code=_code(),
        settings={name: own.model_dump(mode="json") for name, own in settings.items()},
        seed=job.seed,
        steps=job.steps,
        weights=weights_mark(job.weights),
        processes=distributed.size(),
        data_until=datetime.fromtimestamp(as_of, UTC).isoformat(timespec="seconds"),
    )
