"""`make bench`: a station's memory and timing, and the cost of large inputs. Everything in it is simulated."""

import desk_load
import fleet_load
import large_inputs
import retraining
import station_load
from harness import run_rows

run_rows(
    {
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
