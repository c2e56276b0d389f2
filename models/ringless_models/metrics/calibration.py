"""Setting the threshold for `unknown`, and the probability, from birds and days that a model never learnt from."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special, stats

from ringless_models.metrics.answers import Answers
from ringless_models.metrics.probability import NEARLY_ONE, STRANGERS_SHARE, Odds
from ringless_shared.frozen import Frozen
from ringless_shared.records import NOT_OURS

ENOUGH_STRANGERS = 4
"""With fewer birds as strangers, the evidence for a threshold is thin."""

_WRONG_PER_STRANGER = 0.25
"""Known birds may be named wrongly this many times as often as strangers may be named."""

_LEAST_KEPT = 0.5
_STRANGERS_SPREAD = 1.25
_SHARE_OF_GAP = 0.2


class Point(Frozen):
    threshold: float
    known_kept: float
    strangers_accepted: float


class Calibration(Frozen):
    """`strangers` are the birds that played strangers to a model that had not learnt them."""

    threshold: float
    aim: float
    strangers: list[str] = []
    stranger_pictures: int = 0
    curve: list[Point] = []
    same_bird: float = 0.85
    """The likeness to an enrolled bird that strangers reach no more often than `aim`."""

    anchor: tuple[float, float] | None = None
    """The threshold that the strangers gave, and how like other birds the known ones then looked, as Fisher's z."""

    odds: Odds | None = None

    @property
    def newcomer_discount(self) -> float:
        return min(1, max(self.threshold, 0.01) / max(self.same_bird, 0.01))

    def probability(self, score: float) -> float | None:
        """That the nearest match is right. Bundles from before report format 4 have none."""
        return self.odds.probability(score) if self.odds else None


def fisher_z(scores: np.ndarray) -> np.ndarray:
    return np.arctanh(np.asarray(scores, np.float64).clip(-NEARLY_ONE, NEARLY_ONE))


def choose_strangers(individuals: np.ndarray, training: np.ndarray, seed: int) -> np.ndarray:
    """Which pictures show the third of the birds that play strangers. A network needs two birds to learn from."""
    names = np.setdiff1d(individuals[training], [NOT_OURS])
    return np.isin(individuals, np.random.default_rng(seed).permutation(names)[: round(len(names) / 3)]) & (
        len(names) > 2
    )


def seldom_exceeded(scores: np.ndarray, individuals: np.ndarray, share: float) -> float:
    """The score that this share of other birds' pictures can be expected to exceed. It takes two birds or more.

    A stranger's pictures score alike, so a few strangers are a small sample however many pictures they have,
    and their own top few per cent are too low. This is Student's prediction bound on Fisher's z of the scores,
    with the variance between birds resting on the number of birds.
    """
    names, bird = np.unique(individuals, return_inverse=True)
    z = fisher_z(scores)
    means = np.bincount(bird, z) / np.bincount(bird)
    between = means.var(ddof=1) * (1 + 1 / len(names)) + 1e-12
    within = (np.bincount(bird, (z - means[bird]) ** 2) / np.bincount(bird)).mean()
    if len(names) == 2:
        # Two birds that play strangers to each other score alike, which says nothing of how far others would differ.
        between = max(between, within)
    # Satterthwaite's degrees of freedom, held down because a sample of alike birds would claim too many.
    freedom = (len(names) - 1) * min(2, (1 + within / between) ** 2)
    return float(np.tanh(means.mean() + stats.t.isf(share, freedom) * np.sqrt(between + within)))


def fit_odds(known: Answers, strangers: np.ndarray) -> Odds:
    """Logistic regression with Platt's smoothed targets, so that a small faultless sample claims no certainty."""
    z = fisher_z(np.concatenate([known.scores, strangers]))
    right = np.concatenate([known.right, np.zeros(len(strangers), bool)])
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    shares = (1 - STRANGERS_SHARE) / len(known), STRANGERS_SHARE / len(strangers)
    weights = np.repeat(shares, (len(known), len(strangers)))
    middle, spread = z.mean(), z.std() + 1e-6

    def loss(line: np.ndarray) -> float:
        logits = line[0] * (z - middle) / spread + line[1]
        return -weights @ (targets * special.log_expit(logits) + (1 - targets) * special.log_expit(-logits))

    slope, intercept = optimize.minimize(loss, [1, 0], bounds=[(0, None), (None, None)]).x
    return Odds(slope=slope / spread, intercept=intercept - slope * middle / spread)


def calibrate(known: Answers, strangers: Answers, aim: float, growth: float, given_up: float = 0) -> Calibration:
    """From known birds on other days, and from strangers.

    The finished gallery has `growth` times as many birds as the strangers met, each one more to be mistaken for.
    The weakest share `given_up` of known birds' scores is called unknown, even if the strangers would allow them.
    Where that is asked for, birds may have doubles, so more is given up until known birds are seldom named wrongly.
    """
    recorded = known.as_recorded
    # A known bird whose nearest match is wrong gets a name about as readily as a stranger does.
    share = min(aim, _WRONG_PER_STRANGER * aim / max(1e-6, 1 - recorded.right.mean())) / growth
    bound = -1.0
    if len(set(strangers.individuals.tolist())) > 1:
        bound = seldom_exceeded(strangers.scores, strangers.individuals, share)
    # With two or three birds the bound is so wide that nobody would be named, though no stranger came near.
    highest = max(strangers.scores.max(), known.scores[~known.right].max(initial=-1))
    bound = min(bound, max(highest + 1e-6, np.quantile(recorded.scores, 1 - _LEAST_KEPT)))
    threshold = max(bound, np.quantile(strangers.scores, 1 - share, method="higher") + 1e-6)
    # Where no known bird comes near the strangers, some of the room between them is a margin that costs nothing.
    threshold += _SHARE_OF_GAP * max(0, recorded.scores.min() - threshold)
    if given_up:
        mistakes = np.where(recorded.right, -1, recorded.scores)
        seldom_wrong = np.quantile(mistakes, 1 - _WRONG_PER_STRANGER * aim, method="higher") + 1e-6
        threshold = max(threshold, np.clip(seldom_wrong, *np.quantile(recorded.scores, [given_up, 1 - _LEAST_KEPT])))
    steps = np.unique(np.quantile(np.concatenate([recorded.scores, strangers.scores]), np.linspace(0, 1, 101)))
    return Calibration(
        threshold=threshold,
        aim=aim,
        strangers=np.unique(strangers.individuals).tolist(),
        stranger_pictures=len(strangers.as_recorded),
        curve=[
            Point(
                threshold=step,
                known_kept=(recorded.scores >= step).mean(),
                strangers_accepted=(strangers.scores >= step).mean(),
            )
            for step in steps
        ],
        same_bird=threshold,
        anchor=(threshold, mistakability(known)),
        odds=fit_odds(recorded, strangers.scores),
    )


def mistakability(known: Answers) -> float:
    return float(fisher_z(known.as_recorded.rivals).mean())


def as_strangers(known: Answers) -> Answers:
    """Each known bird as if the gallery lacked it."""
    return replace(known, scores=known.rivals)[known.individuals != NOT_OURS]


def strangers_for_network(known: Answers, earlier_known: Answers, earlier_strangers: Answers) -> Answers:
    """What strangers would score with a finished network, from those of its calibration run.

    The finished network has learnt every bird, so it has no strangers of its own. Theirs rise with longer training:
    by as much as the known birds have come to look like each other, and by about half as much as their own scores.
    Where the strangers were few, every bird in turn joins them. Training has pushed those scores down and together,
    so they are first brought to the strangers' level, and to a little over the known birds' spread.
    """
    same = known[np.isin(known.rows, earlier_known.rows)]
    rise = max(0, mistakability(same) - mistakability(earlier_known))
    rise += max(0, fisher_z(same.scores).mean() - fisher_z(earlier_known.scores).mean()) / 2
    z = fisher_z(earlier_strangers.scores) + rise
    strangers = replace(earlier_strangers, scores=np.tanh(z))
    if len(set(strangers.individuals.tolist())) >= ENOUGH_STRANGERS:
        return strangers
    others = as_strangers(known)
    theirs = fisher_z(others.scores)
    level = max(z.mean(), theirs.mean())
    stretch = max(1, _STRANGERS_SPREAD * known.scores.std() * np.cosh(level) ** 2 / (theirs.std() + 1e-6))
    scores = np.tanh(level + stretch * (theirs - theirs.mean()))
    return Answers.joined([strangers, replace(others, scores=scores)])


def carried_over(calibration: Calibration, known: Answers) -> Calibration | None:
    """For a warm start. The threshold rises by as much as birds have come to look more alike."""
    if calibration.anchor is None:
        return None
    threshold, then = calibration.anchor
    raised = fisher_z(np.array(threshold)) + max(0, mistakability(known) - then)
    if odds := calibration.odds:
        rise = raised - fisher_z(np.array(calibration.threshold))
        odds = Odds(slope=odds.slope, intercept=odds.intercept - odds.slope * rise)
    return calibration.model_copy(update={"threshold": float(np.tanh(raised)), "odds": odds})
