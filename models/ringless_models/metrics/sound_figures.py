"""What a retrain measures about the detector and the voice models. Reading these does not load torch."""

from ringless_models.metrics.identity_figures import IdentityFigures, Naming
from ringless_models.metrics.rate import Rate
from ringless_shared.frozen import Frozen

FILES_TO_TEST = 5


class DetectorFigures(Frozen):
    """`found` is the share of each kind's held-out calls that were found and given that kind."""

    trained_on: dict[str, int]
    found: dict[str, Rate]
    false_calls: int
    noise_seconds: float


class VoiceFigures(IdentityFigures, Naming):
    """For one network, which serves the `kinds`. Rates are on held-out calls."""

    kinds: list[str]
    other_background: Rate

    @property
    def naming(self) -> Naming:
        return self
