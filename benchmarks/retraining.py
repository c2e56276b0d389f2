"""A retrain after one more day, beside the first, and what going on from the last network does to accuracy."""

from functools import partial

import cattle
from harness import WORK, Figure, once, read_csv, ringless, study_in
from ringless_server.bundles import choose_bundle
from ringless_server.retrain.provenance import read_provenance
from ringless_shared.tables import write_table


def one_more_day() -> list[Figure]:
    """The cattle's last training day comes after the first retrain."""
    if not cattle.FACES.is_dir():
        raise SystemExit(f"This row needs the real pictures in {cattle.FACES}")
    folder, rows = WORK / "one-more-day", read_csv(cattle.FACES / "train.csv")
    study, last = study_in(folder), max(row["day"] for row in rows)

    def retrain(name: str, chosen: list[dict[str, str]]) -> float:
        write_table(
            listing := folder / f"{name}.csv",
            ("file", "individual", "day"),
            ((str(cattle.FACES / row["file"]), row["individual"], row["day"]) for row in chosen),
        )
        ringless("import", "pictures", listing, "--cropped", "--study", study.folder)
        return ringless("retrain", "--study", study.folder)

    first = once(folder / "first", partial(retrain, "before", [row for row in rows if row["day"] != last]))
    second = once(folder / "second", partial(retrain, "all", rows))
    return [
        Figure("the first retrain, in processor minutes", first / 60),
        Figure("times faster after one more day", first / second, least=5),
        Figure("it went on from the last network", read_provenance(choose_bundle(study, None)).sight.gone_on, least=1),
        *cattle.accuracy(study),
    ]
