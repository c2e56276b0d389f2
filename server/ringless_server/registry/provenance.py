"""What a bundle says of where it came from. It stays on the server, beside the models, as `report.json`."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from ringless_models.gallery import HELD_BACK
from ringless_models.metrics.finder_figures import FinderFigures
from ringless_models.metrics.identity_figures import IdentityFigures
from ringless_models.metrics.sound_figures import DetectorFigures, VoiceFigures
from ringless_models.training.identity import WEIGHTS
from ringless_models.training.sight.figures import SightFigures
from ringless_server.db.schema import EVERYONE
from ringless_server.registry.bundles import newest_bundle
from ringless_server.registry.summary import REPORT, SIGHT
from ringless_server.registry.training_files import SUFFIX
from ringless_server.registry.training_setup import TrainingSetup
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import DetectorSpec, FinderSpec, Models, SightSpec, VoiceSpec


class TrainedModel(Frozen):
    """`fingerprint` covers the data and settings, so that a retrain can tell when there is nothing new."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    fingerprint: str
    trial: bool
    notes: list[str]
    setup: TrainingSetup | None = Field(default=None, validation_alias="making", serialization_alias="making")
    fresh_from: int = 0
    """How many files the last fresh start had."""

    warm_starts: int = Field(default=0, validation_alias="gone_on", serialization_alias="gone_on")
    """How many there have been since that."""


class TrainedFinder(TrainedModel):
    spec: FinderSpec
    split: str
    trained_on: int
    by_people: int
    figures: dict[str, FinderFigures]


class TrainedIdentifier(TrainedModel, ABC):
    """A model that tells birds apart, by sight or by voice."""

    enrolled: dict[str, int] = {}

    @property
    @abstractmethod
    def by_kind(self) -> dict[str, tuple[SightSpec | VoiceSpec, IdentityFigures]]: ...


class TrainedSight(TrainedIdentifier):
    spec: SightSpec
    figures: SightFigures
    miss_rate: float | None

    @property
    def by_kind(self) -> dict[str, tuple[SightSpec | VoiceSpec, IdentityFigures]]:
        return {SIGHT: (self.spec, self.figures)}


class TrainedDetector(TrainedModel):
    spec: DetectorSpec
    figures: DetectorFigures


class TrainedVoice(TrainedIdentifier):
    specs: dict[str, VoiceSpec]
    figures: list[VoiceFigures]

    @property
    def by_kind(self) -> dict[str, tuple[SightSpec | VoiceSpec, IdentityFigures]]:
        return {kind: (self.specs[kind], figures) for figures in self.figures for kind in figures.kinds}


class Provenance(Frozen):
    """`parent` is the bundle from which it took whatever was not trained again."""

    format: Literal[1, 2, 3, 4] = 4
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


def weights_of(folder: Path, spec: SightSpec | VoiceSpec) -> Path:
    return (folder / spec.model).with_suffix(f".{WEIGHTS}")


def companions(folder: Path) -> list[Path]:
    """The files that stay on the server with a model, for the gate and the next retrain."""
    return [*folder.glob(f"*{SUFFIX}"), *folder.glob(f"{HELD_BACK}*"), *folder.glob(f"*.{WEIGHTS}")]


def inherit(study: Study, draft: Path, group: str, trials: bool = False) -> Provenance:
    """Start a draft with the models of the group's newest bundle that was not found wanting, or else the study's.

    Only a trial may build on `trials`.
    """
    folder = newest_bundle(study, group, True, trials) or newest_bundle(study, EVERYONE, True, trials)
    if folder is None:
        return Provenance(group=group)
    for file in (*(folder / name for name in bundle.verify(folder, study.keys.public).files), *companions(folder)):
        shutil.copy(file, draft)
    return read_provenance(folder).model_copy(
        update={"format": Provenance().format, "group": group, "parent": folder.name}
    )
