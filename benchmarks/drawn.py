"""A study of simulated birds with all four models, at their default sizes and briefly trained."""

from datetime import date, timedelta

from benchmarks.harness import WORK, once, ringless, study_in
from ringless_server.demo.listening import import_last_season
from ringless_server.demo.season import draw_season
from ringless_server.study.folder import Study
from ringless_shared.settings import files as settings

BIRDS = range(1, 10)
FIRST_DAY = date(2025, 5, 1)


def drawn_study() -> Study:
    folder = WORK / "drawn"
    study = study_in(folder)
    here = ["--study", study.folder]

    def train() -> float:
        steps = {"finder": 220, "sight": 300, "detector": 200, "voice": 260}
        short = {part: getattr(study.settings, part).model_copy(update={"steps": steps[part]}) for part in steps}
        short["finder"] = short["finder"].model_copy(update={"teacher": "none"})
        settings.save(study.settings.model_copy(update=short), study.folder / "ringless.toml")
        listing = draw_season(folder / "spring", 0, BIRDS, [FIRST_DAY + timedelta(day) for day in range(8)], 3)
        ringless("import", "pictures", listing, *here)
        ringless("import", "boxes", listing.with_name("outlines.json"), *here)
        import_last_season(study, folder / "sound")
        return ringless("retrain", *here)

    once(folder / "retrained", train)
    return Study(study.folder)
