"""Telling birds apart by voice."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import select

from ringless_models.splits import NO_DAY, Split, spread
from ringless_models.training.candidate import Candidate
from ringless_models.training.selection import Chosen
from ringless_models.training.voice.calls import Calls
from ringless_models.training.voice.sound_shape import detector_input, infer_shape
from ringless_models.training_settings import VOICE_RECIPES, SoundSettings, VoiceSettings
from ringless_server.datasets import voice
from ringless_server.datasets.voice import (
    LEAST_CALLS,
    as_calls,
    backgrounds,
    candidates,
    choose,
    clip_of,
    night_of,
    some_clips,
)
from ringless_server.db import schema
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities.boards import before_format_3
from ringless_server.modalities.modality import Admits, Case, Dataset, Modality, Newcomers, Spec, Task
from ringless_server.registry.provenance import Provenance, TrainedModel, TrainedVoice
from ringless_server.registry.training_files import TrainingFile
from ringless_shared.errors import TooLittleData
from ringless_shared.protocol.bundle import Models, VoiceSpec
from ringless_shared.records import ANY_CALL, DUET

if TYPE_CHECKING:
    from ringless_models.training.loop import Job


class VoiceModality(Modality):
    part, things, recipes = "voice", "calls", VOICE_RECIPES
    cases_are = "calls by birds that both know, on nights that neither trained on"
    settings: VoiceSettings

    def specs(self, models: Models) -> dict[str, VoiceSpec]:
        return models.voices

    def obstacle(self, recipe: str) -> str | None:
        old = before_format_3(self.study, self.group) if recipe == "spectral" else []
        return f"{', '.join(old)} must be upgraded to run it" if old else None

    def labelled(self, as_of: float) -> list[TrainingFile]:
        found = candidates(self.study, as_of, self.group)
        return [call.as_training_file(self.study, "training") for call in found if call.individual]

    def inputs(self, as_of: float, provenance: Provenance, required: bool) -> list[object] | None:
        found, sounds = candidates(self.study, as_of, self.group), schema.sounds
        labelled = [call for call in found if call.individual and call.kind != DUET]
        if not labelled and (found or required) and not provenance.voice:
            raise TooLittleData("no call is labelled yet. See `ringless import nests` and `ringless import calls`.")
        if not labelled:
            return None
        with self.study.store.connect() as connection:
            noise = select(sounds.c.id).where(sounds.c.purpose == "background", sounds.c.imported)
            imported = sorted(connection.scalars(noise.where(sounds.c.arrived <= as_of)))
        listed = [(call.row.id, call.individual, call.kind, call.row.day, call.row.song) for call in labelled]
        return [listed, imported, self.study.settings.sound, self.obstacle("spectral") is None]

    def dataset(self, as_of: float, provenance: Provenance, draft: Path, recipes: list[str]) -> Dataset:
        study, found = self.study, candidates(self.study, as_of, self.group)
        labelled = [call for call in found if call.individual and call.kind != DUET]
        names = [str(call.individual) for call in labelled]
        shape = infer_shape(study.settings.sound, some_clips(labelled, names, lambda call: [clip_of(study, call.row)]))
        chosen, notes = choose(study, found, detector_input(shape), self.settings.least_snr)
        calls = as_calls(study, chosen, backgrounds(study, as_of, 2 * detector_input(shape).call_seconds))
        if not calls.backgrounds:
            notes.append(
                "There is no background to mix in, so the model may learn places. See `ringless import background`."
            )
        # KiwiNet has a network for each sex. The others share one, which then has more birds to learn from.
        kinds, tasks, obstacles = np.unique(calls.kinds).tolist(), [], []
        per_kind = any(self.recipes[name].per_kind for name in recipes)
        for number, served in enumerate([[kind] for kind in kinds] if per_kind else [kinds]):
            which = np.isin(calls.kinds, served)
            # A territorial bird is recorded on days of its own, so every bird has calls held out.
            split = Split.by_day((own := calls.only(which)).origins, everyone=True)
            if len(set(own.origins.individuals[split.held_out])) < 2:
                lack = "a voice model needs 2 birds with 2 or more labelled calls each."
                obstacles.append(f"for {' and '.join(served)}, {lack}" if len(served) < len(kinds) else lack)
                continue
            files = [chosen[row].as_training_file(study, "training") for row in np.flatnonzero(which)]
            tasks.append(Task(files, split, partial(self._candidate, shape, own, f"voice-{number}")))
        if not tasks:
            raise TooLittleData(" ".join([*(obstacles or ["no labelled call is fit to learn from."]), *notes]))
        notes += [f"Not trained: {obstacle}" for obstacle in obstacles]
        return Dataset(tasks, notes, {"voice": self.settings, "sound": study.settings.sound}, _record)

    def _candidate(
        self, shape: SoundSettings, calls: Calls, stem: str, job: Job, recipe: str, last: Spec | None
    ) -> Candidate:
        from ringless_models.training.voice.candidate import VoiceCandidate  # It loads torch.

        kept = last.input if isinstance(last, VoiceSpec) else None
        return VoiceCandidate(job, recipe, self.settings, shape, calls, stem, kept)

    def _usable(self, bundle: BundleUnderTest, found: list[voice.Candidate]) -> tuple[list[voice.Candidate], list[str]]:
        return choose(self.study, found, next(iter(bundle.manifest.voices.values())).input, self.settings.least_snr)

    def cases(self, bundles: Sequence[BundleUnderTest], admits: Admits, most: int, unseen: bool) -> list[Case]:
        """A call stands for a visit, since a station names each call by itself."""

        def embed(call: voice.Candidate) -> list[list[np.ndarray]]:
            clip, voices = clip_of(self.study, call.row), (bundle.listener.voices for bundle in bundles)
            return [[own[call.kind if call.kind in own else ANY_CALL].embed(clip)] for own in voices]

        cases = [
            Case(str(call.individual), night_of(self.study, call.row), call.kind, partial(embed, call))
            for call in self._usable(bundles[0], candidates(self.study, np.inf, self.group))[0]
        ]
        cases = [
            case
            for case in cases
            if not (unseen and case.day == NO_DAY) and admits(case.individual, case.day, case.kind)
        ]
        return [cases[index] for index in spread(np.array([case.individual for case in cases]), most)]

    def newcomers(self, bundle: BundleUnderTest, known: set[str]) -> tuple[list[Newcomers], list[str]]:
        study, voices = self.study, bundle.listener.voices
        found = [
            call for call in candidates(study, time.time(), self.group) if call.individual not in known or call.by_nest
        ]
        chosen, left_out = self._usable(bundle, found)
        chosen, newcomers = [call for call in chosen if call.individual not in known], []
        for kind, model in voices.items():
            # As in identifying, a gallery of calls of no kind serves the kinds that have none.
            own = [call for call in chosen if kind == (call.kind if call.kind in voices else ANY_CALL)]
            counts = Counter(call.individual for call in own)
            if own := [call for call in own if counts[call.individual] >= LEAST_CALLS]:
                calls = as_calls(study, own, {})
                embeddings = np.stack([model.embed(calls.clip(row)) for row in range(len(calls))])
                files = [call.as_training_file(study, "enrolment") for call in own]
                newcomers.append(Newcomers(kind, embeddings, calls.origins, files))
        if not newcomers:
            lack = f"no new bird has {LEAST_CALLS} labelled calls of the kind {' or '.join(voices)}."
            raise TooLittleData(" ".join([lack, *left_out]))
        return newcomers, []


def _record(common: TrainedModel, results: list[Chosen]) -> TrainedVoice:
    specs = {kind: spec for chosen in results for kind, spec in chosen.specs.items()}
    return TrainedVoice.model_validate(
        dict(common) | {"specs": specs, "figures": [chosen.figures for chosen in results]}
    )
