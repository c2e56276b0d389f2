"""A study's bundles."""

import re
import secrets
import shutil
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ringless_server.db.schema import EVERYONE
from ringless_server.registry.decision import read_decision
from ringless_server.registry.summary import summary_of
from ringless_server.registry.withdrawals import ever_deployed, taken_back
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import Models

_NAME = re.compile(r"[0-9]{4,}-[0-9a-f]{6}")


def bundles_in(place: Path) -> list[Path]:
    """Oldest first."""
    return sorted((folder for folder in place.glob("*") if _NAME.fullmatch(folder.name)), key=_number)


def _damage(folder: Path) -> str | None:
    try:
        bundle.read_manifest(bundle.read_offer(folder), None)
        summary_of(folder)
        read_decision(folder)
    except (RinglessError, OSError) as error:
        return str(error)
    return None


def damaged_bundles(study: Study) -> dict[str, str]:
    """What is wrong with each bundle whose manifest, report or decision cannot be read."""
    return {folder.name: why for folder in bundles_in(study.bundles) if (why := _damage(folder))}


def all_bundles(study: Study) -> list[Path]:
    """Oldest first, and without the damaged ones."""
    return [folder for folder in bundles_in(study.bundles) if not _damage(folder)]


def _number(folder: Path) -> int:
    return int(folder.name.split("-")[0])


def group_of(folder: Path) -> str:
    return summary_of(folder).group


@lru_cache(256)
def created(folder: Path) -> float:
    return datetime.fromisoformat(bundle.read_manifest(bundle.read_offer(folder), None).created).timestamp()


def models_of(folder: Path) -> list[str]:
    return list(summary_of(folder).models)


def trained_in(folder: Path) -> list[str]:
    """The models that this bundle did not take from its parent."""
    summary = summary_of(folder)
    parent = folder.parent / summary.parent if summary.parent else None
    inherited = summary_of(parent).models if parent and not _damage(parent) else {}
    marks = {name: model.fingerprint for name, model in inherited.items()}
    return [name for name, model in summary.models.items() if marks.get(name) != model.fingerprint]


def thresholds_of(study: Study) -> dict[str, dict[str, float]]:
    """By bundle, and then `finder`, `sight` or a kind of call."""
    return {
        folder.name: {kind: calibration.threshold for kind, calibration in summary_of(folder).calibrations.items()}
        for folder in all_bundles(study)
    }


def known_by_voice(folder: Path) -> list[str]:
    voice = summary_of(folder).voice
    return [*(name for figures in voice.figures for name in figures.trained_on), *voice.enrolled] if voice else []


def known_by_sight(folder: Path) -> list[str]:
    sight = summary_of(folder).sight
    return [*sight.figures.trained_on, *sight.enrolled] if sight else []


def validation_of(folder: Path) -> dict[Literal["right", "wrong", "unknown"], int]:
    """How the sight model's validation pictures were named."""
    if not ((sight := summary_of(folder).sight) and (accuracy := sight.figures.accuracy)):
        return {}
    right, wrong = accuracy.named_rightly.hits, accuracy.named_wrongly.hits
    return {"right": right, "wrong": wrong, "unknown": accuracy.named_rightly.of - right - wrong}


def newest_bundle(study: Study, group: str = EVERYONE, unproven: bool = False, trials: bool = False) -> Path | None:
    """That the gate or a person let through and nobody took back. With `unproven`, also one that awaits evidence.

    A trial, whose training `--steps` cut short, counts only with `trials` or once a person has deployed it.
    """
    withdrawn, deployed = taken_back(study), ever_deployed(study)
    for folder in reversed(all_bundles(study)):
        decision = read_decision(folder)
        fit = decision is None or decision.lets_through or (unproven and decision.outcome == "thin")
        meant = trials or not summary_of(folder).trial or folder.name in deployed
        if fit and meant and folder.name not in withdrawn and group_of(folder) == group:
            return folder
    return None


def choose_bundle(study: Study, name: str | None, group: str = EVERYONE) -> Path:
    """A bundle by name, number or folder; by default the newest that passed the gate and is no trial."""
    folders = bundles_in(study.bundles)
    if name is None:
        if not folders:
            raise RinglessError("the study has no bundle yet. Run `ringless retrain`.")
        if folder := newest_bundle(study, group) or (group != EVERYONE and newest_bundle(study)):
            return folder
        if trial := newest_bundle(study, group, trials=True):
            raise RinglessError(
                f"bundle {trial.name} is only a trial, since --steps cut its training short. "
                f"Run `ringless retrain` in full, or name the trial by its number, {_number(trial)}."
            )
        raise RinglessError(
            "no bundle is both fit for use and for the whole study. Name one; `ringless status` lists them."
        )
    for folder in folders:
        if name in (folder.name, folder.name.split("-")[0], str(_number(folder))):
            return folder
    if Path(name).is_dir():
        return Path(name)
    raise RinglessError(f"there is no bundle {name}. `ringless status` lists them.")


def new_draft(study: Study) -> Path:
    """An empty folder to gather a bundle's files in. Only one retrain or enrolment runs at a time."""
    draft = study.bundles / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    return draft


def next_name(study: Study) -> str:
    # The random part keeps a station from mistaking a restored study's new bundle for one it has.
    return f"{max(map(_number, bundles_in(study.bundles)), default=0) + 1:04d}-{secrets.token_hex(3)}"


def seal(study: Study, draft: Path, name: str, models: Models) -> None:
    files = {
        file: bundle.File(sha256=durable.sha256(draft / file), size=(draft / file).stat().st_size)
        for file in sorted(models.needed_files)
    }
    created = datetime.now(UTC).isoformat(timespec="seconds")
    # A station on 0.3.0 can run all that format 2 can say.
    spectral = any(spec.recipe == "spectral" for spec in models.voices.values())
    manifest = bundle.Manifest(format=3 if spectral else 2, name=name, created=created, files=files, **dict(models))
    bundle.seal(draft, manifest, study.keys.signing)
