"""The finder on real birds at a feeder."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.accuracy.field_trial import field_trial
from benchmarks.harness import DATA, WORK, Figure, once, ringless, study_in
from ringless_models.metrics.finder_figures import attempt, measure
from ringless_models.runtime import load_runtime
from ringless_models.vision.finder import Finder
from ringless_models.vision.outlines import Outlined
from ringless_server.imports.annotations import read_annotations
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.io.tables import write_table

FRAMES = DATA / "feeder-frames"


def _figures(study: Study) -> list[Figure]:
    folder = choose_bundle(study, None)
    trained = read_provenance(folder).finder
    examples = [
        Outlined(FRAMES / name, outlines) for name, (outlines, _) in read_annotations(FRAMES / "test.json")[0].items()
    ]
    files = folder / trained.spec.model, study.work / f"finder-{trained.fingerprint}" / "finder-float.onnx"
    int8, exact = (attempt(Finder(load_runtime(file), trained.spec), examples) for file in files)
    shipped, floats = (measure(attempts, trained.spec.threshold, trained.spec.doubt) for attempts in (int8, exact))
    # Like the share of strangers at 90% kept, this is a point on a curve, and not the bundle's own threshold.
    rules = (measure(int8, threshold, threshold) for threshold in np.arange(0.1, 0.9, 0.01))
    passed = next((rule.crowds_passed for rule in rules if rule.lone_kept >= 0.9 * rule.lone), shipped.crowds)
    return [
        Figure("F1 at IoU 0.5", shipped.f1, least=0.9),
        Figure("mean mask IoU, against model-labelled outlines", shipped.mask_iou, least=0.8),
        Figure("crowds passed as one bird with 90% of lone birds kept", passed / shipped.crowds, most=0.1),
        Figure("the bundle's own rule: crowds passed as one bird", shipped.crowds_passed / shipped.crowds, most=0.1),
        Figure("the bundle's own rule: lone birds kept", shipped.lone_kept / shipped.lone, least=0.9),
        Figure("F1 lost to int8", floats.f1 - shipped.f1, most=0.01),
    ]


def annotated() -> list[Figure]:
    folder = WORK / "feeder-annotated"
    study = study_in(folder)
    once(folder / "imported", lambda: ringless("import", "boxes", FRAMES / "train.json", "--study", study.folder))
    cost = once(folder / "retrained", lambda: ringless("retrain", "--only", "finder", "--study", study.folder))
    return [*_figures(study), Figure("retrain, in processor minutes", cost / 60)]


def _list(part: str, folder: Path, first_day: datetime) -> Path:
    """Species stand in for tags and scenes for days. In a training crowd, the first bird wears the tag."""
    coco, rows = json.loads((FRAMES / f"{part}.json").read_text()), []
    for image in coco["images"]:
        species = [bird["species"] for bird in coco["annotations"] if bird["image_id"] == image["id"]]
        moment = first_day + timedelta(days=image["scene"], seconds=30 * image["id"])
        rows.append((FRAMES / image["file_name"], species[0] if part == "train" or len(species) == 1 else "", moment))
    write_table(folder / f"{part}.csv", ("file", "individual", "recorded_at"), rows)
    return folder / f"{part}.csv"


def bare() -> list[Figure]:
    folder = WORK / "feeder-bare"
    tagged, untagged = _list("train", folder, datetime(2025, 3, 1, 7)), _list("test", folder, datetime(2025, 6, 1, 7))
    study, cost, station = field_trial(folder, tagged, [untagged], cropped=False)
    return [*_figures(study), Figure("retrain, with teachers and sight, in processor minutes", cost / 60), *station]
