"""What a retrain measures about the detector and the voice models. Reading these does not load torch."""

from ringless_models.metrics.calibration import Calibration
from ringless_models.metrics.rate import Rate
from ringless_shared.frozen import Frozen

FILES_TO_TEST = 5


class DetectorFigures(Frozen):
    """`found` is the share of each kind's held-out calls that were found and given that kind."""

    trained_on: dict[str, int]
    found: dict[str, Rate]
    false_calls: int
    noise_seconds: float


class VoiceFigures(Frozen):
    """For one network, which serves the `kinds`. Rates are on the validation calls."""

    kinds: list[str]
    trained_on: dict[str, int]
    split_otherwise: dict[str, str]
    top1: Rate
    float_top1: Rate
    named_rightly: Rate
    named_wrongly: Rate
    other_background: Rate
    birds: dict[str, Rate]
    confusions: list[tuple[str, str, int]]
    calibration: Calibration
    set_aside: list[str]
