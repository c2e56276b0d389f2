"""`make accuracy`: default settings and the int8 files, on real data that no setting was tuned on.

Slow steps are cached in `.work/`. Delete a row's folder there to run it again.
"""

import cattle
import feeder
from harness import run_rows

run_rows({"cattle": cattle.cattle, "feeder-annotated": feeder.annotated, "feeder-bare": feeder.bare})
