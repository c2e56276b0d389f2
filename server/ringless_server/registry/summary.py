"""The few facts from a bundle's report that many commands ask for.

The report's own types would load the libraries that running a model needs, so these read just a part of it.
"""

from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from ringless_models.metrics.probability import Odds
from ringless_server.db.schema import EVERYONE
from ringless_shared.errors import RinglessError, explain

REPORT = "report.json"
SIGHT = "sight"
"""In place of a kind of call."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Counts(_Part):
    hits: int
    of: int


class _Accuracy(_Part):
    named_rightly: _Counts
    named_wrongly: _Counts


class _Threshold(_Part):
    threshold: float
    odds: Odds | None = None


class _Figures(_Part):
    kinds: list[str] = [SIGHT]
    trained_on: dict[str, int]
    calibration: _Threshold
    accuracy: _Accuracy | None = None


class _Model(_Part):
    fingerprint: str = ""
    trial: bool = False
    enrolled: dict[str, int] = {}


class _Finder(_Model):
    spec: _Threshold


class _Sight(_Model):
    figures: _Figures


class _Voice(_Model):
    figures: list[_Figures]


class Summary(_Part):
    group: str = EVERYONE
    parent: str | None = None
    finder: _Finder | None = None
    sight: _Sight | None = None
    detector: _Model | None = None
    voice: _Voice | None = None

    @property
    def models(self) -> dict[str, _Model]:
        return {name: part for name, part in self if isinstance(part, _Model)}

    @property
    def trial(self) -> bool:
        return any(model.trial for model in self.models.values())

    @property
    def calibrations(self) -> dict[str, _Threshold]:
        """By `finder`, `sight` or a kind of call."""
        figures = [*(self.voice.figures if self.voice else []), *([self.sight.figures] if self.sight else [])]
        found = {kind: own.calibration for own in figures for kind in own.kinds}
        return found | ({"finder": self.finder.spec} if self.finder else {})

    def probability(self, kind: str, score: float) -> float | None:
        """That the nearest match is right. Bundles from before report format 4 have none."""
        calibration = self.calibrations.get(kind)
        return calibration.odds.probability(score) if calibration and calibration.odds else None


NO_SUMMARY = Summary()


@lru_cache(256)
def _read(report: Path, _changed: int) -> Summary:
    try:
        return Summary.model_validate_json(report.read_bytes())
    except ValidationError as error:
        raise RinglessError(f"{report} is damaged: {explain(error)}") from None


def summary_of(folder: Path) -> Summary:
    """It is empty for a folder with no report, such as a station's copy of a bundle."""
    report = folder / REPORT
    return _read(report, report.stat().st_mtime_ns) if report.exists() else NO_SUMMARY
