"""What a retrain measures about any model that tells individuals apart. Reading these does not load torch."""

from collections import Counter

from ringless_models.metrics.answers import Answers
from ringless_models.metrics.calibration import Calibration
from ringless_models.metrics.rate import Rate
from ringless_shared.frozen import Frozen


class StationTrial(Frozen):
    station: str
    there: Rate
    elsewhere: Rate


class Compared(Frozen):
    """A recipe that was not chosen, beside the chosen one on the same held-out pictures or calls.

    `learns` is false for one that trains no network. One that was `stopped` was measured after its calibration run.
    `advantage` is the 95% interval of the chosen recipe's top-1 less this one's.
    """

    recipe: str
    learns: bool
    stopped: bool
    top1: Rate
    chosen_top1: Rate
    advantage: tuple[float, float]


class Naming(Frozen):
    top1: Rate
    float_top1: Rate
    named_rightly: Rate
    named_wrongly: Rate
    birds: dict[str, Rate]
    confusions: list[tuple[str, str, int]]


class IdentityFigures(Frozen):
    """With `cross_validated`, every day was held out in turn, which a recipe that trains no network can afford."""

    trained_on: dict[str, int]
    split_otherwise: dict[str, str]
    calibration: Calibration
    set_aside: list[str]
    cross_validated: bool = False
    compared: list[Compared] = []

    @property
    def naming(self) -> Naming:
        raise NotImplementedError


def naming_of(answers: Answers, names: list[str], threshold: float, float_top1: Rate) -> Naming:
    answers = answers.as_recorded
    named, mistakes = answers.scores >= threshold, answers[~answers.right]
    pairs = Counter(zip(mistakes.individuals.tolist(), mistakes.nearest.tolist(), strict=True))
    return Naming(
        top1=answers.top1,
        float_top1=float_top1,
        named_rightly=answers.rate(named & answers.right),
        named_wrongly=answers.rate(named & ~answers.right),
        birds={name: answers[answers.individuals == name].top1 for name in names},
        confusions=[(*pair, count) for pair, count in pairs.most_common(20)],
    )
