"""`make bench`: a station's memory and timing, and the cost of large inputs. Everything in it is simulated."""

import large_inputs
import station_load
from harness import run_rows

run_rows(
    {
        "full-load": station_load.full_load,
        "month": station_load.month,
        "long-night": large_inputs.long_night,
        "census": large_inputs.census,
        "stick": large_inputs.stick,
    },
    needs_data=False,
)
