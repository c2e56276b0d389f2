"""A recipe for voice, applied to a study's calls."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ringless_models.gallery import Gallery
from ringless_models.metrics.answers import Embedded
from ringless_models.metrics.identity_figures import IdentityFigures, Naming
from ringless_models.metrics.sound_figures import VoiceFigures
from ringless_models.runtime import load_runtime
from ringless_models.sound.clip import Clip
from ringless_models.sound.voice import Voice, inputs_of
from ringless_models.splits import spread
from ringless_models.training.candidate import Candidate, Learnt, Network
from ringless_models.training.export import CALIBRATION_PICTURES, export
from ringless_models.training.loop import Job
from ringless_models.training.voice.calls import Calls, mixed
from ringless_models.training.voice.recipe import VoiceRecipe
from ringless_models.training_settings import VOICE_RECIPES, SoundSettings, VoiceSettings
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec


class VoiceCandidate(Candidate[VoiceSpec]):
    """`stem` begins the names of its files. An `input` overrules the one that suits the `shape`."""

    # Birds copy each other's songs, and the few strangers of a calibration run may well include no such double.
    given_up = 0.1

    def __init__(
        self,
        job: Job,
        name: str,
        settings: VoiceSettings,
        shape: SoundSettings,
        calls: Calls,
        stem: str,
        input: SoundInput | None = None,
    ) -> None:
        entry = VOICE_RECIPES[name]
        super().__init__(job, name, entry.learns, calls.origins, calls.files, calls.kinds)
        self._recipe: VoiceRecipe = entry.load()(settings)
        self._calls, self._stem = calls, stem
        self._spec = VoiceSpec.model_validate(
            {
                "model": f"{stem}.{job.format}",
                "gallery": f"{stem}.npz",
                "recipe": name,
                "input": input or self._recipe.input(shape),
                "size": self._recipe.size,
            }
        )

    def spec(self, kind_number: int) -> VoiceSpec:
        return self._spec.model_copy(update={"gallery": f"{self._stem}-gallery-{kind_number}.npz"})

    def train(self, job: Job, training: np.ndarray, validation: np.ndarray, calibrating: bool) -> Network:
        calls = self._calls.only(training)
        module = self._recipe.train(job, self._spec, calls, calibrating)
        some = spread(calls.origins.individuals, CALIBRATION_PICTURES)
        samples = np.stack([inputs_of(calls.clip(row), self._spec)[0][0] for row in some])
        job.folder.mkdir(parents=True, exist_ok=True)
        # Dynamic quantisation touches only matrix products, which a model that is not quantised lacks.
        files = export(job, self._stem, module, samples, clip=self._recipe.clip, dynamic=not self._recipe.quantised)
        return Network(module, *files)

    def _elsewhere(self, row: int, clip: Clip) -> Clip | None:
        """The call under another site's background, at equal power. Every candidate gets the same one."""
        others = [clips for site, clips in self._calls.backgrounds.items() if site != self._calls.sites[row]]
        if not others:
            return None
        random = np.random.default_rng(row)
        site = others[random.integers(len(others))]
        return replace(clip, samples=mixed(clip.samples, site[random.integers(len(site))].at(clip.rate)))

    def embed(self, model: Path, which: np.ndarray, what: str) -> Embedded:
        voice, rows = Voice(load_runtime(model, torch.get_num_threads()), self._spec), np.flatnonzero(which).tolist()
        found, moved = [], {}
        for row in self.job.progress(rows, what, len(rows)):
            found.append(voice.embed(clip := self._calls.clip(row)))
            if other := self._elsewhere(row, clip):
                moved[row] = voice.embed(other)
        plain = np.zeros((len(which), len(found[0])), found[0].dtype)
        plain[rows] = found
        return Embedded(plain, moved)

    def gallery(self, network: Network, embedded: Embedded, which: np.ndarray) -> Gallery:
        """What a change of background does to an embedding is part of a bird's own spread, and so counts for little.

        Each kind of call ships in a gallery of its own. This one answers as those do together.
        """
        names, bird = np.unique(self.origins.individuals, return_inverse=True)
        kinds, kind = np.unique(self.kinds, return_inverse=True)
        by_kind = replace(self.origins, individuals=np.strings.zfill((bird * len(kinds) + kind).astype(str), 9))
        moved = [row for row in embedded.moved if which[row]]
        both = np.vstack([embedded.plain[which], *(embedded.moved[row] for row in moved)])
        gallery = self._recipe.gallery(both, by_kind[np.array([*np.flatnonzero(which), *moved])])
        gallery = gallery.of(embedded.plain[which], by_kind.individuals[which], by_kind.days[which])
        birds, firsts = np.unique(np.array(gallery.names, int) // len(kinds), return_index=True)
        return replace(gallery, names=names[birds].tolist(), counts=np.add.reduceat(gallery.counts, firsts))

    def figures(self, learnt: Learnt, common: IdentityFigures, naming: Naming) -> VoiceFigures:
        elsewhere = learnt.reported[learnt.reported.moved].top1
        return VoiceFigures(
            **dict(common), **dict(naming), kinds=np.unique(self.kinds).tolist(), other_background=elsewhere
        )
