"""What a bundle says of its own making. It stays on the server, beside the models, as `report.json`."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from ringless_models.training.finder_figures import FinderFigures
from ringless_models.training.sight_figures import SightFigures
from ringless_models.training.sound_figures import DetectorFigures, VoiceFigures
from ringless_server.bundles import all_bundles
from ringless_server.study import Study
from ringless_shared import bundle
from ringless_shared.bundle import DetectorSpec, FinderSpec, Models, SightSpec, VoiceSpec
from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen

FILE = "report.json"


class Made(Frozen):
    """`fingerprint` covers the data and settings, so that a retrain can tell when there is nothing new."""

    fingerprint: str
    trial: bool
    notes: list[str]


class FinderMade(Made):
    spec: FinderSpec
    split: str
    trained_on: int
    by_people: int
    figures: dict[str, FinderFigures]


class SightMade(Made):
    spec: SightSpec
    figures: SightFigures
    miss_rate: float | None
    enrolled: dict[str, int] = {}


class DetectorMade(Made):
    spec: DetectorSpec
    figures: DetectorFigures


class VoiceMade(Made):
    specs: dict[str, VoiceSpec]
    figures: list[VoiceFigures]
    enrolled: dict[str, int] = {}


class Provenance(Frozen):
    format: Literal[1, 2] = 2
    finder: FinderMade | None = None
    sight: SightMade | None = None
    detector: DetectorMade | None = None
    voice: VoiceMade | None = None

    @property
    def parts(self) -> list[Made]:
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
        return Provenance.model_validate_json((folder / FILE).read_bytes())
    except ValidationError as error:
        raise RinglessError(f"{folder / FILE} is damaged: {explain(error)}") from None


def inherit(study: Study, draft: Path) -> Provenance:
    """Start a draft with the newest bundle's models, for whatever is not trained again."""
    if not (folders := all_bundles(study)):
        return Provenance()
    for name in bundle.verify(folders[-1], study.keys.public).files:
        shutil.copy(folders[-1] / name, draft)
    return read_provenance(folders[-1]).model_copy(update={"format": Provenance().format})
