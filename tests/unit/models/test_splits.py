import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ringless_models.splits import NO_DAY, Origins, most_varied, split_by_day, spread, still_untrained


def _origins(*groups):
    """Each group is a bird, a day, a station, a start time and a number of pictures."""
    rows = [(bird, day, station, start + 2 * n) for bird, day, station, start, count in groups for n in range(count)]
    return Origins(*map(np.array, zip(*rows, strict=True)))


@given(st.lists(st.tuples(st.sampled_from("ABCD"), st.integers(1, 6), st.integers(5, 30)), min_size=1, max_size=15))
def test_every_bird_trains_and_no_day_is_shared_without_saying_so(groups):
    origins = _origins(*((bird, day, "", np.nan, count) for bird, day, count in groups))
    validation, exceptions = split_by_day(origins)
    assert validation.any()
    usual = ~np.isin(origins.individuals, list(exceptions))
    assert not set(origins.days[usual & validation]) & set(origins.days[usual & ~validation])
    for name in set(origins.individuals):
        own = origins.individuals == name
        assert (own & ~validation).any()
        if len(set(origins.days[own])) > 1:
            assert not set(origins.days[own & validation]) & set(origins.days[own & ~validation])


def test_the_newest_day_validates():
    origins = _origins(*((bird, day, "", 0, 10) for bird in "AB" for day in (1, 2, 3)))
    assert (split_by_day(origins)[0] == (origins.days == 3)).all()


def test_a_bird_seen_on_one_day_is_split_by_station_then_visit_then_order():
    origins = _origins(
        ("A", 1, "oak", 0, 9),
        ("A", 1, "elm", 0, 5),
        ("B", 1, "oak", 0, 9),
        ("B", 1, "oak", 900, 5),
        ("C", NO_DAY, "", np.nan, 10),
    )
    validation, exceptions = split_by_day(origins)
    assert exceptions == {"A": "station", "B": "visit", "C": "file order"}
    assert validation.tolist() == ([False] * 9 + [True] * 5) * 2 + [False] * 8 + [True] * 2


def test_samples_reach_the_rare():
    groups = np.array([1] * 100 + [2] * 3)
    assert (groups[spread(groups, 10)] == 2).sum() == 3
    embeddings = np.array([[0.0]] * 50 + [[5.0], [9.0]])
    assert most_varied(embeddings, 10) == [0, 51, 50]


def test_a_warm_start_holds_out_no_day_that_the_last_network_trained_on():
    days = np.array([1, 1, 2, 2, 3, 3, 4, 4])
    trained = np.array([1, 1, 1, 0, 0, 0, 0, 0], bool)  # One picture of day 2 came late.
    assert days[still_untrained(np.isin(days, [2, 4]), trained, days)].tolist() == [4, 4]
    assert still_untrained(np.isin(days, [1, 2, 4]), trained, days) is None
