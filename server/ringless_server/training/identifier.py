"""The part of a retrain that tells birds apart, written once for sight and for voice."""

import shutil
from dataclasses import replace
from pathlib import Path

from ringless_models.gallery import HELD_BACK
from ringless_models.training.identity import WEIGHTS
from ringless_models.training.loop import Job
from ringless_models.training.selection import Chosen, train_best
from ringless_models.training_settings import AUTO
from ringless_server.modalities.modality import Modality
from ringless_server.registry.fingerprint import fingerprint, seed_mark, weights_mark
from ringless_server.registry.provenance import Provenance, TrainedIdentifier, TrainedModel, weights_of
from ringless_server.registry.training_files import read_training_files, write_training_files
from ringless_server.training.request import Request, setup_of
from ringless_server.training.warm_start import ancestors_files, start_from
from ringless_shared.errors import RinglessError


def _recipes(modality: Modality, job: Job) -> tuple[list[str], list[str]]:
    """The recipes to measure, and a note on each that had to be left out."""
    forced, recipes, notes = modality.settings.recipe, [], []
    for name, entry in modality.recipes.items():
        if name != forced and not (forced == AUTO and entry.compared):
            continue
        if entry.onnx_only and job.format != "onnx":
            if name == forced:
                raise RinglessError(f"recipe {name} cannot be written as {job.format}")
            notes.append(f"Recipe {name} was not tried, as it cannot be written as {job.format}.")
        elif entry.needs_download and job.weights and name != forced:
            notes.append(f"Recipe {name} was not tried, as --weights replaces the pretrained start.")
        elif name != forced and (obstacle := modality.obstacle(name)):
            notes.append(f"Recipe {name} was not tried, as {obstacle}.")
        else:
            recipes.append(name)
    return recipes, notes


def _take_files(chosen: Chosen, draft: Path) -> None:
    for spec in chosen.specs.values():
        (draft / f"{HELD_BACK}{spec.gallery}").unlink(missing_ok=True)
        weights_of(draft, spec).unlink(missing_ok=True)
        if (chosen.folder / WEIGHTS).exists():
            shutil.copy(chosen.folder / WEIGHTS, weights_of(draft, spec))
        for name in (spec.model, spec.gallery, f"{HELD_BACK}{spec.gallery}"):
            if (chosen.folder / name).exists():
                shutil.copy(chosen.folder / name, draft)


def retrain_identifier(
    modality: Modality, job: Job, request: Request, provenance: Provenance
) -> TrainedIdentifier | None:
    before, draft = modality.trained(provenance), request.draft
    if (inputs := modality.inputs(request.as_of, provenance, request.asked)) is None:
        return before
    mark = fingerprint(*inputs, modality.settings, weights_mark(job.weights), job.steps, *seed_mark(job.seed))
    last = next(iter(before.by_kind.values()))[0] if before else None
    same = before and last and before.fingerprint == mark and last.model.endswith(job.format)
    if before and same and not (request.fresh and before.warm_starts):
        return before

    recipes, left_out = _recipes(modality, job)
    dataset = modality.dataset(request.as_of, provenance, draft, recipes)
    setup, earlier = setup_of(job, request.as_of, **dataset.settings), read_training_files(draft, modality.part)
    results, files = [], []
    for task in dataset.tasks:
        start = start_from(before, draft, setup, earlier, task.files) if before and not request.fresh else None
        kept = last if start else None
        folder, data = job.folder / f"{modality.part}-{mark}", fingerprint(task.files, kept and kept.input)
        candidates = [
            task.candidate(
                replace(job, folder=folder / f"{name}-{data}"), name, kept if kept and kept.recipe == name else None
            )
            for name in recipes
        ]
        results.append(chosen := train_best(candidates, task.split, modality.settings.strangers_accepted, start))
        _take_files(chosen, draft)
        files += [
            file._replace(use="validation") if held else file
            for file, held in zip(task.files, chosen.held_out, strict=True)
        ]
    continued = before if results[0].warm_started else None
    write_training_files(draft, modality.part, (ancestors_files(earlier or [], files) if continued else []) + files)
    common = TrainedModel(
        fingerprint=mark,
        trial=job.steps is not None,
        notes=dataset.notes + left_out,
        setup=setup,
        fresh_from=continued.fresh_from if continued else len(files),
        warm_starts=continued.warm_starts + 1 if continued else 0,
    )
    return dataset.record(common, results)
