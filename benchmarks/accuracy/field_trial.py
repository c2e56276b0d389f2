"""Real pictures through the real loop: replayed with tags, `retrain --deploy`, then replayed without."""

from pathlib import Path

from benchmarks.harness import Figure, once, ringless, study_in
from ringless_server.demo.processes import running
from ringless_server.evaluation.score import Tally, score_replays
from ringless_server.study.folder import Study


def field_trial(folder: Path, tagged: Path, untagged: list[Path], cropped: bool) -> tuple[Study, float, list[Figure]]:
    """The study, the retrain's processor seconds, and how right the station's answers were."""
    study = study_in(folder)
    here, settings = ["--study", study.folder], study.folder / "stations" / "trial.toml"
    if not settings.exists():
        ringless("station", "add", "trial", *(["--cropped"] if cropped else []), *here)

    def replay(*arguments: object) -> float:
        return ringless(
            "replay", *arguments, "--settings", settings, "--data", folder / "card", package="ringless_device"
        )

    if (folder / "tested").exists() and not (folder / "retrained").exists():
        raise SystemExit(f"This study holds the test pictures, and must not be trained again. Delete {folder}.")
    with running("ringless_server", "serve", *here, log=folder / "server.log"):
        once(folder / "collected", lambda: replay(tagged))
        cost = once(folder / "retrained", lambda: ringless("retrain", "--deploy", "--wait", 0, *here))
        once(
            folder / "tested", lambda: replay(*untagged, "--no-tags", "--await-bundle", "--truth", folder / "truth.csv")
        )
    by_picture, by_visit = score_replays(study, [folder / "truth.csv"])
    return study, cost, _figures(by_picture, "pictures") + _figures(by_visit, "visits")


def _figures(tally: Tally, things: str) -> list[Figure]:
    shares = {
        "nearest right": (tally.nearest_right, tally.known),
        "named rightly": (tally.named_rightly, tally.known),
        "named wrongly": (tally.named_wrongly, tally.known),
        "of strangers named": (tally.strangers_named, tally.strangers),
        "with no answer": (tally.unanswered, tally.known + tally.strangers),
    }
    return [
        Figure(f"station: {things} {name}, of {whole}", part / whole) for name, (part, whole) in shares.items() if whole
    ]
