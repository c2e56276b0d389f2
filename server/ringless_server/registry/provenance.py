"""What a bundle says of its own making. It stays on the server, beside the models, as `report.json`."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from ringless_models.gallery import HELD_BACK
from ringless_models.metrics.finder_figures import FinderFigures
from ringless_models.metrics.sound_figures import DetectorFigures, VoiceFigures
from ringless_models.training.identity import WEIGHTS
from ringless_models.training.sight.figures import SightFigures
from ringless_server.db.schema import EVERYONE
from ringless_server.registry.bundles import REPORT, newest_bundle
from ringless_server.registry.training_files import SUFFIX
from ringless_server.registry.training_setup import TrainingSetup
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import DetectorSpec, FinderSpec, Models, SightSpec, VoiceSpec


class TrainedModel(Frozen):
    """`fingerprint` covers the data and settings, so that a retrain can tell when there is nothing new."""

    fingerprint: str
    trial: bool
    notes: list[str]
    making: TrainingSetup | None = None
    fresh_from: int = 0
    """How many files the last fresh start had."""

    gone_on: int = 0
    """How many times training has gone on from that."""


class TrainedFinder(TrainedModel):
    spec: FinderSpec
    split: str
    trained_on: int
    by_people: int
    figures: dict[str, FinderFigures]


class TrainedSight(TrainedModel):
    spec: SightSpec
    figures: SightFigures
    miss_rate: float | None
    enrolled: dict[str, int] = {}


class TrainedDetector(TrainedModel):
    spec: DetectorSpec
    figures: DetectorFigures


class TrainedVoice(TrainedModel):
    specs: dict[str, VoiceSpec]
    figures: list[VoiceFigures]
    enrolled: dict[str, int] = {}


class Provenance(Frozen):
    """`parent` is the bundle from which it took whatever was not trained again."""

    format: Literal[1, 2, 3] = 3
    group: str = EVERYONE
    parent: str | None = None
    finder: TrainedFinder | None = None
    sight: TrainedSight | None = None
    detector: TrainedDetector | None = None
    voice: TrainedVoice | None = None

    @property
    def parts(self) -> list[TrainedModel]:
        return [part for part in (self.finder, self.sight, self.detector, self.voice) if part]

    @property
    def models(self) -> Models:
        return Models(
            finder=self.finder.spec if self.finder else None,
            sight=self.sight.spec if self.sight else None,
            detector=self.detector.spec if self.detector else None,
            voices=self.voice.specs if self.voice else {},
        )


def read_provenance(folder: Path) -> Provenance:
    try:
        return Provenance.model_validate_json((folder / REPORT).read_bytes())
    except ValidationError as error:
        raise RinglessError(f"{folder / REPORT} is damaged: {explain(error)}") from None


def companions(folder: Path) -> list[Path]:
    """The files that stay on the server with a model, for the gate and the next retrain."""
    return [*folder.glob(f"*{SUFFIX}"), *folder.glob(f"{HELD_BACK}*"), *folder.glob(f"*.{WEIGHTS}")]


def inherit(study: Study, draft: Path, group: str) -> Provenance:
    """Start a draft with the models of the group's newest bundle that was not found wanting, or else the study's."""
    folder = newest_bundle(study, group, unproven=True) or newest_bundle(study, unproven=True)
    if folder is None:
        return Provenance(group=group)
    for file in (*(folder / name for name in bundle.verify(folder, study.keys.public).files), *companions(folder)):
        shutil.copy(file, draft)
    return read_provenance(folder).model_copy(
        update={"format": Provenance().format, "group": group, "parent": folder.name}
    )
