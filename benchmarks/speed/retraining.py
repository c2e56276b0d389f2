"""A retrain after a little more data, beside the first, and what warm starts do to accuracy."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import cattle, ovenbird
from benchmarks.harness import WORK, Figure, once, read_csv, ringless, study_in
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_server.training.warm_start import MOST_TIMES
from ringless_shared.io.tables import write_table

Rows = list[dict[str, str]]
_PARTS = 20


def _rows(data: Path) -> Rows:
    if not data.is_dir():
        raise SystemExit(f"This row needs the real data in {data}")
    return [row | {"file": str(data / row["file"])} for row in read_csv(data / "train.csv")]


def _retrains(study: Study, part: str, instalments: list[Rows]) -> list[Figure]:
    def retrain(number: int, rows: Rows) -> float:
        write_table(
            listing := study.folder.parent / f"{number}.csv", list(rows[0]), (list(row.values()) for row in rows)
        )
        what = ["pictures", "--cropped"] if part == "sight" else ["calls"]
        ringless("import", *what, listing, "--study", study.folder)
        return ringless("retrain", "--only", part, "--study", study.folder)

    first, *later = (
        once(study.folder.parent / f"retrain-{number}", partial(retrain, number, rows))
        for number, rows in enumerate(instalments)
    )
    warm_starts = getattr(read_provenance(choose_bundle(study, None)), part).warm_starts
    return [
        Figure("the first retrain, in processor minutes", first / 60),
        Figure("times faster after it, the median", first / np.median(later), least=5),
        Figure(f"warm starts in a row, of {len(later)}", warm_starts, least=1),
    ]


def one_more_day() -> list[Figure]:
    """The cattle's last training day comes after the first retrain."""
    rows, study = _rows(cattle.FACES), study_in(WORK / "one-more-day")
    last = max(row["day"] for row in rows)
    days = [[row for row in rows if (row["day"] == last) == late] for late in (False, True)]
    return [*_retrains(study, "sight", days), *cattle.accuracy(study)]


def _instalments(early: Rows, late: Rows) -> list[Rows]:
    return [early, *(part.tolist() for part in np.array_split(np.array(late), _PARTS)[:MOST_TIMES])]


def cattle_warm_starts() -> list[Figure]:
    """The last two training days come a twentieth at a time, for as many retrains as may have a warm start."""
    rows, study = sorted(_rows(cattle.FACES), key=lambda row: row["day"]), study_in(WORK / "cattle-warm-starts")
    days = sorted({row["day"] for row in rows})
    early = [row for row in rows if row["day"] < days[-2]]
    return [*_retrains(study, "sight", _instalments(early, rows[len(early) :])), *cattle.accuracy(study)]


def ovenbird_warm_starts() -> list[Figure]:
    """So does the last quarter of each bird's songs, if it has eight. A new bird would call for a fresh start."""
    rows, birds = sorted(_rows(ovenbird.SONGS), key=lambda row: row["recorded_at"]), defaultdict(list)
    for row in rows:
        birds[row["individual"]].append(row["song"])
    held = {song for songs in birds.values() if len(set(songs)) >= 8 for song in songs[-(len(songs) // 4) :]}
    early, late = ([row for row in rows if (row["song"] in held) == late] for late in (False, True))
    study = ovenbird.study_with_backgrounds(WORK / "ovenbird-warm-starts")
    return [*_retrains(study, "voice", _instalments(early, late)), *ovenbird.accuracy(study)]
