"""`make accuracy`: default settings and the int8 files, on real data. docs/figures.md says how far each set is a test.

Slow steps are cached in `.work/`. Delete a row's folder there to run it again.
"""

from benchmarks.accuracy import (
    best,
    cattle,
    census_checks,
    features,
    feeder,
    finch,
    kiwi,
    kiwinet,
    ovenbird,
    pictures,
    vgg19,
)
from benchmarks.harness import run_rows
from benchmarks.speed import retraining

run_rows(
    {
        "cattle": cattle.cattle,
        "cattle-draws": cattle.cattle_draws,
        "feeder-species": pictures.feeder_species,
        "nyala-flanks": pictures.nyala_flanks,
        "best-nyala-flanks": best.nyala_flanks,
        "best-feeder-species": best.feeder_species,
        "best-cattle": best.cattle,
        "best-simulated-patterns": best.simulated_patterns,
        "cattle-warm-starts": retraining.cattle_warm_starts,
        "feeder-annotated": feeder.annotated,
        "feeder-bare": feeder.bare,
        "roroa": features.roroa,
        "call-features": features.call_features,
        "finch-calls": finch.finch_calls,
        "ovenbird": ovenbird.ovenbird,
        "census-intervals": census_checks.intervals,
        "many-voices": census_checks.many_voices,
        "ovenbird-warm-starts": retraining.ovenbird_warm_starts,
        "kiwinet": kiwinet.short_run,
        "vgg19": vgg19.short_run,
        "kiwi-nights": kiwi.kiwi_nights,
    }
)
