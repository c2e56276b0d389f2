"""Training the detector.

Where a label speaks only of a whole file, a first network learns that a call is somewhere in it, and then says
where. The network that ships learns step by step from those places, mixed with every other example's background,
so that neither the recorder nor the night can give the answer away.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.sound.detector import BLOCK, STEP, steps_in, to_picture, whole_block
from ringless_models.sound.spectrogram import ROWS, best_stretch, excess, moving_mean, peak
from ringless_models.splits import spread
from ringless_models.training import sound_augment as augment
from ringless_models.training.detector.examples import NOISE, UNSURE, Block, activity
from ringless_models.training.export import export
from ringless_models.training.layers import convolution
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job, adamw, best_device, fit
from ringless_shared.protocol.bundle import DetectorSpec, SoundInput
from ringless_shared.records import DUET

_RATE = 4e-3
_FEATURES = 64
_FILES, _WINDOWS, _FRAMES = 6, 20, 192
_GUESS_SHARE, _SEARCH_SHARE = 0.15, 0.25


def _network(classes: int) -> nn.Module:
    """Each answer hears about a fifth of a call: enough to span a pause, and little enough to place the bounds."""
    return nn.Sequential(
        convolution(1, 16, 2),
        convolution(16, 16, 2),
        convolution(16, 32, 2),
        convolution(32, 32, (2, 1)),
        convolution(32, _FEATURES, size=(ROWS // 16, 3), padding=(0, 1)),
        convolution(_FEATURES, _FEATURES, size=(1, 3), padding=(0, 1)),
        nn.Conv2d(_FEATURES, classes, 1),
    )


def _widened(block: Block, first: int, last: int, reach: int) -> tuple[int, int]:
    """A call's first and last notes often differ from the rest, and are known by sounding on in its frequencies."""
    loud = excess(block.ratios.astype(np.float32)).reshape(ROWS, -1, STEP).mean(2)
    levels = loud[:, first:last].mean(1) @ loud
    gains = levels - (np.median(levels[first:last]) + np.quantile(levels, 0.2)) / 2
    before, after = (int(np.cumsum([0, *side[:reach]]).argmax()) for side in (gains[:first][::-1], gains[last:]))
    return first - before, last + after


def _shares(block: Block, number: int) -> np.ndarray:
    """Cumulative chances of drawing each step of that class. Noise is worth learning where something happens in it."""
    weights = (block.labels == number).astype(float)
    if number == NOISE:
        weights *= np.log1p(block.ratios.astype(np.float32).max(0).reshape(-1, STEP).max(1)) ** 3 + 1e-6
    sums = weights.cumsum()
    return sums / sums[-1]


class DetectorRecipe:
    def __init__(self, job: Job, spec: DetectorSpec, blocks: list[Block], steps: int) -> None:
        self._job, self._kinds, self._steps = job, spec.kinds, steps
        self._blocks = blocks
        self._input: SoundInput = spec.input
        self._quiet = self._noise_runs()

    def run(self) -> None:
        """Leaves the int8 file in the job's folder."""
        torch.manual_seed(self._job.seed)
        network = _network(1 + len(self._kinds))
        if any(block.holds for block in self._blocks):
            self._search(network)
            self._blocks = [self._placed(network, block) if block.holds else block for block in self._blocks]
            self._quiet = self._noise_runs()
        self._learn_steps(network)
        some = spread(np.array([block.labels.max() for block in self._blocks]), 32)
        samples = [to_picture(whole_block(self._blocks[index].ratios[:, :BLOCK].astype(np.float32))) for index in some]
        export(self._job, "detector", network, np.stack(samples)[:, None], float_start=True)

    def _noise_runs(self) -> list[np.ndarray]:
        """Each block's frames that are known to hold no call."""
        runs = [block.ratios[:, np.repeat(block.labels == NOISE, STEP)] for block in self._blocks]
        return [run for run in runs if run.shape[1] >= 4 * STEP]

    def _background(self, frames: int, random: Generator) -> np.ndarray:
        if not self._quiet or random.random() < 0.3:
            return augment.hiss(frames, random)
        noise = augment.some_frames(self._quiet[random.integers(len(self._quiet))], frames, random)
        return augment.window(noise, self._input, frames // 2, frames, np.exp(random.normal(0, 0.15)), 1)

    def _view(self, block: Block, middle: float, frames: int, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Another bird might have sung it so. What lies beyond the block is noise."""
        pitch, pace = np.exp(random.normal(0, 0.08)), np.exp(random.normal(0, 0.15))
        ratios = augment.window(block.ratios, self._input, middle, frames, pitch, pace)
        places = augment.sources(middle, frames, pace)
        beyond = (places < 0) | (places >= block.ratios.shape[1])
        if beyond.any():
            np.copyto(ratios, augment.hiss(frames, random) if random.random() < 0.7 else 1, where=beyond)
        labels = np.where(beyond, NOISE, block.labels[(places // STEP).astype(int).clip(0, len(block.labels) - 1)])
        return augment.echo(ratios, random, self._input) if random.random() < 0.3 else ratios, labels[STEP // 2 :: STEP]

    def _heard_elsewhere(self, ratios: np.ndarray, random: Generator) -> np.ndarray:
        """Nearer or further, though never too faint to hear, and over another background."""
        if random.random() < 0.3:
            ratios = augment.echo(augment.nearer(ratios, 10 ** random.uniform(0, 3)), random, self._input)
        if random.random() < 0.75:
            faintest = min(0, np.log10(12 / max(peak(ratios[::2, ::2], 200), 1)))
            gain = np.float32(10 ** random.uniform(faintest, 0.7)) * augment.tilt(random, 3)
            ratios = augment.mix(ratios, self._background(ratios.shape[1], random), gain)
        return to_picture(ratios)[None]

    def _search(self, network: nn.Module) -> None:
        holds = np.array([block.holds for block in self._blocks])
        groups = [np.flatnonzero(holds == number) for number in np.unique(holds)]
        lengths = [block.ratios.shape[1] for block in self._blocks if block.holds]
        frames = int(np.quantile(lengths, 0.9)) // STEP * STEP
        least = min(steps_in(0.4, self._input), frames // STEP)

        def draw(random: Generator, number: int) -> Example:
            block = self._blocks[random.choice(groups[number % len(groups)])]
            middle = block.ratios.shape[1] * random.uniform(*(0.47, 0.53) if block.holds else (0.3, 0.7))
            ratios, labels = self._view(block, middle, frames, random)
            levels = moving_mean(activity(ratios), steps_in(0.15, self._input))
            levels = np.maximum(levels - np.quantile(levels, 0.3), 0) + 1e-9
            lively = (levels / levels.sum()).astype(np.float32)
            return self._heard_elsewhere(ratios, random), labels, block.holds, lively

        def loss_of(pictures: Tensor, labels: Tensor, held: Tensor, lively: Tensor, guess: bool) -> Tensor:
            logs = network(pictures)[:, :, 0].log_softmax(1)
            own, noise = logs[torch.arange(len(held)), held], logs[:, NOISE]
            known = -(noise * (labels == NOISE)).mean(1)
            quiet = lively < 0.1 * lively.mean(1, keepdim=True)
            # Left to choose from the start, the network may take a file's own silence for its call, and stay there.
            somewhere = (
                -(own * lively).sum(1) if guess else -functional.avg_pool1d(own - quiet.float(), least, 1).amax(1)
            )
            # All else is noise or more of the call, and seldom another kind.
            otherwise = -torch.log(own.exp() * torch.where(quiet, 0.1, 0.7) + noise.exp() + 0.02).mean(1)
            return (known + (held > 0) * (0.3 * somewhere + otherwise)).mean()

        batches = Batches(draw, max(_FILES, _FILES * BLOCK // frames // 2))
        for sounds, share, guess in (("loud sounds", _GUESS_SHARE, True), ("whole files", _SEARCH_SHARE, False)):
            steps, loss = self._job.cut(max(1, round(share * self._steps))), partial(loss_of, guess=guess)
            fit(self._job, f"the detector on {sounds}", network, adamw(network, _RATE), batches, loss, steps)

    @torch.no_grad()
    def _placed(self, network: nn.Module, block: Block) -> Block:
        """The likeliest stretch is the call. Its bounds, and what lastingly sounds like a call, stay unsure."""
        span = steps_in(0.3, self._input)
        picture = torch.from_numpy(to_picture(block.ratios.astype(np.float32))[None, None]).to(best_device())
        chances = network(picture)[0, :, 0].softmax(0).T.cpu().numpy()
        own = chances[:, block.holds]
        first, last = _widened(block, *best_stretch(own - 0.4 * own.max()), span)
        lasting = moving_mean(chances[:, 1:], span).max(1) > 0.5
        labels = np.where(moving_mean(lasting.astype(float), span) > 0, UNSURE, NOISE)
        labels[max(0, first - 2) : last + 2] = UNSURE
        labels[first:last] = block.holds
        return replace(block, labels=labels, holds=NOISE)

    def _learn_steps(self, network: nn.Module) -> None:
        having = {
            number: found
            for number in range(1 + len(self._kinds))
            if (found := [(block, _shares(block, number)) for block in self._blocks if (block.labels == number).any()])
        }
        numbers = {kind: number for number, kind in enumerate(self._kinds, 1)}
        pair = [numbers[sex] for sex in ("male", "female") if numbers.get(sex) in having]
        turns = [NOISE] * (NOISE in having) * max(1, len(having) // 2) + [*having]
        turns += [-1] if len(pair) == 2 else []

        def view_of(number: int, random: Generator, spread: float = _FRAMES / 4) -> tuple[np.ndarray, np.ndarray]:
            block, shares = having[number][random.integers(len(having[number]))]
            step = shares.searchsorted(random.random(), "right")
            return self._view(block, step * STEP + random.normal(0, spread), _FRAMES, random)

        def duet(random: Generator) -> tuple[np.ndarray, np.ndarray]:
            (his, him), (hers, her) = (view_of(number, random, STEP) for number in pair)
            levels = [max(peak(ratios[::2, ::2], 200), 1) for ratios in (his, hers)]
            labels = np.where((him == NOISE) | (her == NOISE), him + her, UNSURE)
            labels[(him == pair[0]) & (her == pair[1])] = numbers[DUET]
            return augment.mix(his, hers, float(levels[1] / levels[0] * 10 ** random.normal(0, 0.2))), labels

        def draw(random: Generator, _: int) -> Example:
            turn = turns[random.integers(len(turns))]
            ratios, labels = view_of(turn, random) if turn >= 0 else duet(random)
            return self._heard_elsewhere(ratios, random), labels

        def loss_of(pictures: Tensor, labels: Tensor) -> Tensor:
            logits = network(pictures)[:, :, 0]
            return functional.cross_entropy(logits, labels, ignore_index=UNSURE, reduction="none").mean()

        batches = Batches(draw, _WINDOWS)
        fit(self._job, "the detector", network, adamw(network, _RATE), batches, loss_of, self._job.cut(self._steps))
