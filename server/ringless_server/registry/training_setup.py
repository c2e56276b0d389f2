"""What made a model, besides its data: the code, the libraries, the settings and the seed."""

import hashlib
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ringless_models
import ringless_server
import ringless_shared
from ringless_server.registry.fingerprint import weights_mark
from ringless_shared.frozen import Frozen

if TYPE_CHECKING:
    from ringless_models.training.loop import Job

_LIBRARIES = ("ringless", "torch", "timm", "onnxruntime", "numpy")


class TrainingSetup(Frozen):
    """`code` is a digest of Ringless's source, which tells a changed checkout from the release that it began as."""

    versions: dict[str, str]
    code: str
    settings: dict[str, Any]
    seed: int
    steps: int | None
    weights: str | None
    processes: int
    data_until: str


def _code() -> str:
    digest = hashlib.sha256()
    for package in (ringless_shared, ringless_models, ringless_server):
        for file in sorted(Path(str(package.__file__)).parent.rglob("*.py")):
            digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def making(job: "Job", as_of: float, **settings: Frozen) -> TrainingSetup:
    from ringless_models.training import distributed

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
