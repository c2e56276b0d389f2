"""`make faults`: real stations, server and broker under a seeded schedule of faults. SEED picks another."""

import os
import shutil
import sys
from functools import partial

from benchmarks.drawn import drawn_study
from benchmarks.faults.schedule import Outcome, run_faults, schedule
from benchmarks.harness import WORK, Figure, copy_of, run_rows

FAULTS = 1000
SEED = int(os.environ.get("SEED", 1))


def _outcome(broker: str, count: int, bug: str = "") -> Outcome:
    folder = WORK / "faults" / f"{broker} {bug}".strip().replace(" ", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source = copy_of(drawn_study(), folder)
    view = min((WORK / "drawn" / "spring").glob("2025*.jpg"))
    shutil.rmtree(source.work)
    outcome = run_faults(folder, source, schedule(SEED, count), broker, SEED, bug, view)
    print(*outcome.problems[:10], f"The processes' logs are in {folder}", sep="\n", file=sys.stderr)
    return outcome


def survives(broker: str, count: int = FAULTS) -> list[Figure]:
    outcome = _outcome(broker, count)
    return [
        *(Figure(kind, times, least=1) for kind, times in outcome.faults.most_common()),
        Figure("faults in all", outcome.faults.total(), least=count),
        Figure("the disks really filled (as root), and did not just refuse writes", outcome.real_disks),
        Figure("records committed", outcome.committed, least=count),
        Figure("recordings among them", outcome.recordings, least=1),
        Figure("share of them delivered while the faults went on", outcome.delivered_meanwhile / outcome.committed),
        Figure("records lost, doubled, changed or stuck", len(outcome.problems), most=0),
    ]


def planted() -> list[Figure]:
    return [
        Figure(f"discrepancies found with a planted bug: {bug}", len(_outcome("embedded", 60, bug).problems), least=1)
        for bug in ("early receipts", "blind trust")
    ]


if __name__ == "__main__":
    run_rows(
        {name: partial(survives, name) for name in ("mosquitto", "embedded")}
        | {"planted": planted, "short": partial(survives, "embedded", 100)},
        needs_data=False,
    )
