"""Training a voice model, by either recipe, and measuring it on calls that it never trained on."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.metrics.rate import Rate
from ringless_models.metrics.sound_figures import VoiceFigures
from ringless_models.runtime import load_runtime
from ringless_models.sound.clip import Clip
from ringless_models.sound.voice import Voice, inputs_of
from ringless_models.splits import Origins, split_by_day, spread
from ringless_models.training.export import CALIBRATION_PICTURES, export
from ringless_models.training.identity import IdentityTraining, Learnt, Start, nearest_names
from ringless_models.training.loop import Job
from ringless_models.training.voice.calls import Calls, mixed
from ringless_models.training.voice.compact import CompactVoiceRecipe
from ringless_models.training.voice.kiwinet import KiwiNetRecipe
from ringless_models.training_settings import SoundSettings, VoiceSettings
from ringless_shared.errors import TooLittleData
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec


class Recipe(Protocol):
    size: int

    def input(self, shape: SoundSettings) -> SoundInput: ...

    def train(self, job: Job, spec: VoiceSpec, calls: Calls, rehearsal: bool) -> nn.Module: ...

    def gallery(self, embeddings: np.ndarray, origins: Origins) -> Gallery: ...


def recipe_for(settings: VoiceSettings) -> Recipe:
    return KiwiNetRecipe(settings) if settings.recipe == "kiwinet" else CompactVoiceRecipe(settings)


class VoiceTraining(IdentityTraining):
    """`name` is the stem of the files that it leaves. An `input` overrules the one that suits the `shape`."""

    # Birds copy each other's songs, and the few strangers of a rehearsal may well include no such double.
    given_up = 0.1

    def __init__(
        self,
        job: Job,
        settings: VoiceSettings,
        shape: SoundSettings,
        calls: Calls,
        name: str,
        input: SoundInput | None = None,
    ) -> None:
        # A territorial bird is recorded on days of its own, so every bird has calls held out.
        held, exceptions = split_by_day(calls.origins, everyone=True)
        if len(set(calls.origins.individuals[held])) < 2:
            raise TooLittleData("a voice model needs 2 birds with 2 or more labelled calls each.")
        super().__init__(job, calls.origins, ~held, held, exceptions, settings.strangers_accepted)
        self._calls, self._name, self._recipe = calls, name, recipe_for(settings)
        self._moved: dict[Path, dict[int, np.ndarray]] = {}
        self._spec = VoiceSpec(
            model=f"{name}.{job.format}",
            gallery=f"{name}.npz",
            recipe=settings.recipe,
            input=input or self._recipe.input(shape),
            size=self._recipe.size,
        )

    def run(self, start: Start | None = None) -> tuple[dict[str, VoiceSpec], VoiceFigures]:
        """A spec for each kind of call."""
        learnt, origins, specs = self._learn(start), self._origins, {}
        # The galleries that ship take in the validation calls, which are the newest.
        for number, kind in enumerate(np.unique(self._calls.kinds).tolist()):
            own = self._calls.kinds == kind
            own &= learnt.trusted | ~np.isin(origins.individuals, origins.individuals[own & learnt.trusted])
            specs[kind] = self._spec.model_copy(update={"gallery": f"{self._name}-gallery-{number}.npz"})
            for prefix, some in (("", own), (HELD_BACK, own & ~self.held_out)):
                if some.any():
                    gallery = learnt.gallery.of(learnt.embeddings[some], origins.individuals[some], origins.days[some])
                    gallery.save(self._job.folder / f"{prefix}{specs[kind].gallery}")
        return specs, self._measure(learnt, list(specs))

    def _measure(self, learnt: Learnt, kinds: list[str]) -> VoiceFigures:
        individuals, tested = self._origins.individuals, self._validation
        nearest, scores = nearest_names(learnt.gallery, learnt.embeddings)
        right, named = nearest == individuals, scores >= learnt.gallery.threshold
        elsewhere = [
            nearest_names(learnt.gallery, embedding[None])[0][0] == individuals[index]
            for index, embedding in self._moved[learnt.model].items()
            if tested[index]
        ]
        pairs = Counter(zip(individuals[tested & ~right].tolist(), nearest[tested & ~right].tolist(), strict=True))
        return VoiceFigures(
            kinds=kinds,
            trained_on={name: int((individuals[learnt.training] == name).sum()) for name in learnt.gallery.names},
            split_otherwise=self._exceptions,
            top1=Rate.count(right[tested]),
            float_top1=learnt.float_top1,
            named_rightly=Rate.count((named & right)[tested]),
            named_wrongly=Rate.count((named & ~right)[tested]),
            other_background=Rate.count(np.array(elsewhere, bool)),
            birds={name: Rate.count(right[tested & (individuals == name)]) for name in learnt.gallery.names},
            confusions=[(*pair, count) for pair, count in pairs.most_common(20)],
            calibration=learnt.calibration,
            set_aside=[self._calls.files[one] for one in np.flatnonzero(learnt.set_aside)],
        )

    def _elsewhere(self, index: int, clip: Clip, random: Generator) -> Clip | None:
        """The call under another site's background, at equal power."""
        others = [clips for site, clips in self._calls.backgrounds.items() if site != self._calls.sites[index]]
        if not others:
            return None
        site = others[random.integers(len(others))]
        return replace(clip, samples=mixed(clip.samples, site[random.integers(len(site))].at(clip.rate)))

    def _train(
        self, job: Job, training: np.ndarray, validation: np.ndarray, rehearsal: bool
    ) -> tuple[nn.Module, Path, Path]:
        calls = self._calls.only(training)
        network = self._recipe.train(job, self._spec, calls, rehearsal)
        some = spread(calls.origins.individuals, CALIBRATION_PICTURES)
        samples = np.stack([inputs_of(calls.clip(one), self._spec)[0][0] for one in some])
        return network, *export(job, self._name, network, samples, clip=self._spec.recipe == "compact")

    def _embed(self, model: Path, what: str) -> np.ndarray:
        voice, count = Voice(load_runtime(model, torch.get_num_threads()), self._spec), len(self._calls)
        random, plain, moved = np.random.default_rng(0), [], {}
        for index in self._job.progress(range(count), what, count):
            plain.append(voice.embed(clip := self._calls.clip(index)))
            if other := self._elsewhere(index, clip, random):
                moved[index] = voice.embed(other)
        self._latest = self._moved[model] = moved
        return np.stack(plain)

    def _gallery(self, network: nn.Module, embeddings: np.ndarray, which: np.ndarray) -> Gallery:
        """What a change of background does to an embedding is part of a bird's own spread, and so counts for little."""
        moved = [index for index in self._latest if which[index]]
        both = np.array([*embeddings[which], *(self._latest[index] for index in moved)])
        gallery = self._recipe.gallery(both, self._origins[np.array([*np.flatnonzero(which), *moved])])
        return gallery.of(embeddings[which], self._origins.individuals[which], self._origins.days[which])
