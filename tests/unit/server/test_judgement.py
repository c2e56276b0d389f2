import numpy as np
import pytest

from ringless_server.evaluation.judgement import Answer, judge

RIGHT, UNKNOWN, WRONG = Answer(1), Answer(0), Answer(0, 1)


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ([RIGHT] * 40, [RIGHT] * 39 + [UNKNOWN], "passed"),
        ([RIGHT] * 400, [RIGHT] * 392 + [UNKNOWN] * 8, "worse"),
        ([RIGHT] * 6, [WRONG] * 6, "worse"),
        ([RIGHT] * 6, [RIGHT] * 6, "thin"),
        ([RIGHT] * 14, [RIGHT] * 11 + [UNKNOWN] * 3, "thin"),
        ([UNKNOWN] * 100, [RIGHT] * 90 + [WRONG] * 10, "worse"),
        ([RIGHT] * 30, [Answer(1, 0, 1)] * 30, "worse"),
        ([], [], "thin"),
    ],
)
def test_judgements(old, new, outcome):
    assert judge("Sight", "visits", old, new).outcome == outcome


def test_equally_good_bundles_are_seldom_refused_and_a_loss_of_ten_points_nearly_always_is():
    random = np.random.default_rng(0)

    def refused(share):
        draws = ([[Answer(right) for right in random.random(300) < own] for own in (0.92, share)] for _ in range(40))
        return np.mean([judge("", "", *pair).outcome == "worse" for pair in draws])

    assert refused(0.92) <= 0.1 and refused(0.82) >= 0.9
