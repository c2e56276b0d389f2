import pytest
from scipy.stats import fisher_exact

from ringless_server.evaluation.drift import chance_of_so_many


@pytest.mark.parametrize("counts", [(3, 10, 1, 50), (0, 5, 0, 9), (40, 200, 90, 900)])
def test_the_chance_is_fishers(counts):
    hits, of, earlier, earlier_of = counts
    expected = fisher_exact([[hits, of - hits], [earlier, earlier_of - earlier]], alternative="greater").pvalue
    assert chance_of_so_many(*counts) == pytest.approx(expected)
