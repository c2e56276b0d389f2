"""`make bench`: speed beside rivals, a station's load, and large inputs. All is simulated but `one-more-day`."""

from benchmarks.harness import run_rows
from benchmarks.load import fleet, large_inputs, pages, station
from benchmarks.speed import model_costs, recognition, retraining

run_rows(
    {
        "pictures": recognition.pictures,
        "night": recognition.night,
        "clustering": recognition.clustering,
        "large-gallery": recognition.large_gallery,
        "many-files": recognition.many_files,
        "start-up": recognition.start_up,
        "models": model_costs.defaults,
        "papers-models": model_costs.papers,
        "idle": station.idle,
        "full-load": station.full_load,
        "month": station.month,
        "fleet": fleet.fleet,
        "slow-link": fleet.slow_link,
        "large-ingest": fleet.large_ingest,
        "pages": pages.pages,
        "exports": pages.exports,
        "log-import": pages.log_import,
        "long-night": large_inputs.long_night,
        "census": large_inputs.census,
        "stick": large_inputs.stick,
        "one-more-day": retraining.one_more_day,
    },
    needs_data=False,
)
