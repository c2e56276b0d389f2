"""`make bench`: speed beside rivals, a station's load, and large inputs. All is simulated but `one-more-day`."""

import desk_load
import fleet_load
import large_inputs
import model_costs
import retraining
import speed
import station_load
from harness import run_rows

run_rows(
    {
        "pictures": speed.pictures,
        "night": speed.night,
        "clustering": speed.clustering,
        "large-gallery": speed.large_gallery,
        "many-files": speed.many_files,
        "start-up": speed.start_up,
        "models": model_costs.defaults,
        "papers-models": model_costs.papers,
        "idle": station_load.idle,
        "full-load": station_load.full_load,
        "month": station_load.month,
        "fleet": fleet_load.fleet,
        "slow-link": fleet_load.slow_link,
        "large-ingest": fleet_load.large_ingest,
        "pages": desk_load.pages,
        "exports": desk_load.exports,
        "log-import": desk_load.log_import,
        "long-night": large_inputs.long_night,
        "census": large_inputs.census,
        "stick": large_inputs.stick,
        "one-more-day": retraining.one_more_day,
    },
    needs_data=False,
)
