"""Noticing that a running bundle has got worse, or that birds have come that it does not know."""

from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter

from sqlalchemy import func, select

from ringless_server.db.schema import visits
from ringless_server.evaluation.live_accuracy import Tally, Tested, tally, tested_visits
from ringless_server.evidence.visit_tags import NO_TAG
from ringless_server.fleet.roster import EVERYONE, stations_of
from ringless_server.registry.bundles import validation_of
from ringless_server.study.folder import Study

RECENT_DAYS = 7
_EARLIER_DAYS = 14
_LEAST_VISITS, _LEAST_EARLIER = 5, 30
_CHANCE = 0.01
_MATTERS = {"missed": 0.1, "wrong": 0.03}


def chance_of_so_many(hits: int, of: int, earlier_hits: int, earlier_of: int) -> float:
    """Fisher's exact test, one-sided."""
    from scipy.stats import fisher_exact  # It is seldom reached, and loading it would triple the time of `status`.

    return fisher_exact([[hits, of - hits], [earlier_hits, earlier_of - earlier_hits]], alternative="greater").pvalue


def worsening(now: Tally, before: Tally, tests: int) -> str | None:
    """`tests` is how many such comparisons are being made."""
    if now.known < _LEAST_VISITS or not before.known:
        return None
    for what, matters in _MATTERS.items():
        bad, was = (own["wrong"] + (own["unknown"] if what == "missed" else 0) for own in (now, before))
        rise = bad / now.known - was / before.known
        if rise >= matters and chance_of_so_many(bad, now.known, was, before.known) < _CHANCE / tests:
            word, outcome = ("wrongly", "wrong") if what == "wrong" else ("rightly", "right")
            shares = [own.share(outcome) for own in (now, before)]  # type: ignore[arg-type]
            return f"{shares[0]:.0%} of {now.known} tagged visits were named {word}, against {shares[1]:.0%} before"
    return None


def drift_in(recent: list[Tested], earlier: list[Tested], expected: Tally) -> list[str]:
    """Each station and bird is compared with its own first days, or with everyone's, or with the bundle's report."""
    overall = tally(earlier, lambda _: "")[""]
    overall = overall if overall.known >= _LEAST_EARLIER else expected
    views: dict[str, Callable[[Tested], str]] = {
        "": lambda _: "",
        " at station ": attrgetter("station"),
        " for bird ": attrgetter("bird"),
    }
    found = []
    for words, key in views.items():
        tallies, before = tally(recent, key), tally(earlier, key)
        for name, now in sorted(tallies.items()):
            usual = before[name] if before[name].known >= _LEAST_EARLIER else overall
            if (not words or len(tallies) > 1) and (change := worsening(now, usual, len(tallies))):
                found.append(f"Drift{words}{name}: {change}.")
    new = [
        bird
        for bird, own in tally(recent, attrgetter("bird")).items()
        if own["new"] + own["new named"] >= _LEAST_VISITS
    ]
    if new:
        found.append(f"{len(new)} tagged birds that it does not know keep coming, such as {min(new)}.")
    return found


def drift(study: Study, bundle: str, group: str = EVERYONE) -> list[str]:
    """Over the last week in which the bundle met tagged birds."""
    with study.store.connect() as connection:
        these = [visits.c.bundle == bundle, visits.c.tag > NO_TAG, visits.c.synchronised]
        if group != EVERYONE:
            these.append(
                visits.c.station.in_([station.name for station in stations_of(connection) if station.group == group])
            )
        first, last = (connection.scalar(select(end(visits.c.day)).where(*these)) for end in (func.min, func.max))
        if first is None or last is None:
            return []
        since = last - timedelta(RECENT_DAYS - 1)
        until = min(since, first + timedelta(_EARLIER_DAYS))
        recent, earlier = (
            tested_visits(study, connection, *these, days) for days in (visits.c.day >= since, visits.c.day < until)
        )
    return drift_in(recent, earlier, Tally(validation_of(study.bundles / bundle)))
