"""A study's bundles."""

import json
import re
import secrets
import shutil
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from ringless_server.db.schema import EVERYONE
from ringless_server.registry.decision import read_decision
from ringless_server.registry.withdrawals import taken_back
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import Models

REPORT = "report.json"

_NAME = re.compile(r"[0-9]{4,}-[0-9a-f]{6}")


def bundles_in(place: Path) -> list[Path]:
    """Oldest first."""
    return sorted((folder for folder in place.glob("*") if _NAME.fullmatch(folder.name)), key=_number)


def all_bundles(study: Study) -> list[Path]:
    return bundles_in(study.bundles)


def _number(folder: Path) -> int:
    return int(folder.name.split("-")[0])


@lru_cache(256)
def _summary(folder: Path) -> dict[str, Any]:
    """Of the report, whose own types would load the libraries that running a model needs."""
    report = json.loads((folder / REPORT).read_bytes()) if (folder / REPORT).exists() else {}
    sight, finder = report.get("sight") or {}, report.get("finder")
    figures, voices = sight.get("figures", {}), (report.get("voice") or {}).get("figures", [])
    thresholds = {kind: one["calibration"]["threshold"] for one in voices for kind in one["kinds"]}
    thresholds |= {"sight": figures["calibration"]["threshold"]} if "calibration" in figures else {}
    thresholds |= {"finder": finder["spec"]["threshold"]} if finder else {}
    return {
        "group": report.get("group", EVERYONE),
        "thresholds": thresholds,
        "models": [part for part in ("finder", "sight", "detector", "voice") if report.get(part)],
        "voices": [name for one in voices for name in one["trained_on"]]
        + [*(report.get("voice") or {}).get("enrolled", [])],
        "birds": [*figures.get("trained_on", []), *sight.get("enrolled", [])],
        "rates": [figures["accuracy"][one] for one in ("named_rightly", "named_wrongly")] if figures else None,
    }


def group_of(folder: Path) -> str:
    return _summary(folder)["group"]


@lru_cache(256)
def created(folder: Path) -> float:
    return datetime.fromisoformat(bundle.read_manifest(bundle.read_offer(folder), None).created).timestamp()


def models_of(folder: Path) -> list[str]:
    return _summary(folder)["models"]


def thresholds_of(study: Study) -> dict[str, dict[str, float]]:
    """By bundle, and then `finder`, `sight` or a kind of call."""
    return {folder.name: _summary(folder)["thresholds"] for folder in all_bundles(study)}


def known_by_voice(folder: Path) -> list[str]:
    return _summary(folder)["voices"]


def known_by_sight(folder: Path) -> list[str]:
    return _summary(folder)["birds"]


def validation_of(folder: Path) -> dict[Any, int]:
    """How the sight model's validation pictures were named."""
    if (rates := _summary(folder)["rates"]) is None:
        return {}
    right, wrong = (one["hits"] for one in rates)
    return {"right": right, "wrong": wrong, "unknown": rates[0]["of"] - right - wrong}


def newest_bundle(study: Study, group: str = EVERYONE, unproven: bool = False) -> Path | None:
    """That the gate or a person let through and nobody took back. With `unproven`, also one that awaits evidence."""
    withdrawn = taken_back(study)
    for folder in reversed(all_bundles(study)):
        decision = read_decision(folder)
        fit = decision is None or decision.lets_through or (unproven and decision.outcome == "thin")
        if fit and folder.name not in withdrawn and group_of(folder) == group:
            return folder
    return None


def choose_bundle(study: Study, name: str | None, group: str = EVERYONE) -> Path:
    """A bundle by name, number or folder; by default the newest that passed the gate."""
    folders = all_bundles(study)
    if name is None:
        if not folders:
            raise RinglessError("the study has no bundle yet. Run `ringless retrain`.")
        if folder := newest_bundle(study, group) or (group != EVERYONE and newest_bundle(study)):
            return folder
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
    return f"{max(map(_number, all_bundles(study)), default=0) + 1:04d}-{secrets.token_hex(3)}"


def seal(study: Study, draft: Path, name: str, models: Models) -> None:
    files = {
        file: bundle.File(sha256=durable.sha256(draft / file), size=(draft / file).stat().st_size)
        for file in sorted(models.needed_files)
    }
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = bundle.Manifest(format=models.least_format, name=name, created=created, files=files, **dict(models))
    bundle.seal(draft, manifest, study.keys.signing)
