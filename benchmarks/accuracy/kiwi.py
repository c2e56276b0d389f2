"""The detector on real minutes of kiwi and noise, learnt from labels for whole files, leaving each file out in turn."""

from collections import Counter
from pathlib import Path

from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in

NIGHTS = DATA / "kiwi-nights"
_TOLERANCE = 2

# Model-labelled from spectrograms: where each minute's call is, and where another kiwi can be heard.
_CALLS = {
    "20111126214502-240": [(9.7, 43)],
    "20111126223002-600": [(0.7, 28)],
    "20111211221502-840": [(1, 25.5)],
    "20111211223002-720": [(35, 60), (3, 26.5)],
    "20111121204503-780": [(0.5, 10.5)],
    "20111126214502-480": [(0, 22.7)],
    "20111126223002-540": [(27, 57), (54.5, 60)],
    "20111126230002-0": [(0, 26)],
}


def _found(file: Path, others: list[Path]) -> list[tuple[float, float, str]]:
    folder = WORK / "kiwi-nights" / file.stem
    here = ["--study", study_in(folder).folder]
    once(folder / "imported", lambda: ringless("import", "sounds", *others, *here))
    once(folder / "retrained", lambda: ringless("retrain", *here))
    ringless("find", file, "--csv", folder / "found.csv", *here)
    return [(float(row["start"]), float(row["end"]), row["kind"]) for row in read_csv(folder / "found.csv")]


def kiwi_nights() -> list[Figure]:
    """A minute's answer is the kind that is found for longest in it."""
    files = sorted(NIGHTS.glob("*/*.flac"))
    right = stray = close = 0
    for file in files:
        found, seconds = _found(file, [other for other in files if other != file]), Counter[str]()
        for start, end, kind in found:
            seconds[kind] += end - start
        right += max(seconds, key=seconds.__getitem__, default="noise") == file.parent.name
        if calls := next((calls for name, calls in _CALLS.items() if f"-{name}-" in file.name), None):
            quiet = [at for at in range(60) if not any(a - 2 * _TOLERANCE < at < b + 2 * _TOLERANCE for a, b in calls)]
            stray += sum(any(start <= at <= end for start, end, _ in found) for at in quiet)
            close += any(max(abs(start - calls[0][0]), abs(end - calls[0][1])) <= _TOLERANCE for start, end, _ in found)
    return [
        Figure("minutes right, of 12", right, least=11),
        Figure("seconds called kiwi in the quiet stretches of kiwi minutes", stray, most=0),
        Figure("calls with both bounds within 2 s, of 8", close),
    ]
