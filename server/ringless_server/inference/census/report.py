"""The census's page, which stands alone: the count, a t-SNE plot, and calls of each bird to listen to."""

import base64
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from ringless_models.clustering.lamda import UNASSIGNED
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import excerpts
from ringless_models.sound.krgb import call_picture, call_samples
from ringless_models.sound.listener import Listener
from ringless_models.splits import spread
from ringless_models.vision.pictures import jpeg_text
from ringless_server.html_templates import svg_text, templates
from ringless_server.inference.census.calls import Entry
from ringless_server.inference.census.counting import Count
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.records import UNKNOWN

_PLOTTED = 1500
_PERPLEXITY = 35


@dataclass(frozen=True)
class Example:
    """The picture is a JPEG and the sound an MP3, in base64."""

    why: str
    place: str
    picture: str
    sound: str


@dataclass
class Bird:
    number: int
    calls: int
    recorders: list[str]
    known_as: tuple[str, int] | None
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class Kind:
    """The plot is an SVG, in base64."""

    name: str
    headline: str
    plot: str | None
    birds: list[Bird]


@dataclass(frozen=True)
class Report:
    kinds: list[Kind]
    notes: list[str]
    method: str
    bundle: str | None


def _plot(count: Count, measured: bool) -> str | None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    shown = spread(count.birds, _PLOTTED)
    features, birds = count.features[shown][:, np.ptp(count.features[shown], axis=0) > 0], count.birds[shown]
    if len(shown) < 4 or features.shape[1] < 2:
        return None
    embedding = TSNE(perplexity=min(_PERPLEXITY, (len(shown) - 1) / 3), max_iter=500, random_state=0)
    points = embedding.fit_transform(features / features.std(0) if measured else features)
    figure = Figure((7, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.set_axis_off()
    unplaced = points[birds == UNASSIGNED]
    axes.scatter(unplaced[:, 0], unplaced[:, 1], s=22, marker="x", color="grey")
    for turn, number in enumerate(count.numbers):
        own = points[birds == number]
        axes.scatter(own[:, 0], own[:, 1], s=18, color=colormaps["tab20"](turn * 2 % 20 + turn // 10 % 2), linewidths=0)
        middle = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
        axes.annotate(str(number), middle, (7, 7), textcoords="offset points", weight="bold")
    return svg_text(figure)


def _example(listener: Listener, entry: Entry, clip: Clip, why: str) -> Example:
    assert entry.call.voiced
    spec = listener.voices[entry.call.voiced.kind].spec.input
    sound = Clip(clip.at(spec.rate), spec.rate).to_hear()
    picture = jpeg_text(call_picture(call_samples(clip, spec), spec, (524, 192)), (524, 192))
    return Example(
        why, f"{Path(*entry.file.parts[-4:])}, at {entry.call.start:.0f} s", picture, base64.b64encode(sound).decode()
    )


def _birds(count: Count, listener: Listener, entries: list[Entry]) -> list[Bird]:
    birds, wanted = [], defaultdict(list)
    for number in count.numbers:
        features, own = count.features[count.birds == number], count.rows[count.birds == number]
        own = [entries[index] for index in own[np.argsort(np.linalg.norm(features - features.mean(0), axis=1))]]
        names = Counter(entry.call.voiced.verdict.individual for entry in own if entry.call.voiced)
        known = next((pair for pair in names.most_common() if pair[0] != UNKNOWN), None)
        birds.append(Bird(number, len(own), sorted({str(entry.hearing.recorder) for entry in own}), known))
        # The oddest call shows soonest whether two birds were taken for one.
        for place, why in {len(own) - 1: "least typical", len(own) // 2: "middling", 0: "most typical"}.items():
            wanted[own[place].file].append((birds[-1], own[place], why))
    for file, picks in wanted.items():
        with suppress(RinglessError):
            clips = excerpts(file, [(entry.call.start, entry.call.end) for _, entry, _ in picks], 0.3)
            for (bird, entry, why), clip in zip(picks, clips, strict=True):
                bird.examples.append(_example(listener, entry, clip, why))
    for bird in birds:
        bird.examples.sort(key=lambda example: ["most typical", "middling", "least typical"].index(example.why))
    return birds


def write_report(
    path: Path, counts: list[Count], notes: list[str], method: str, heard: tuple[Listener, list[Entry]] | None
) -> None:
    """Without `heard`, the census was of a table, and there is nothing to listen to."""
    kinds = [
        Kind(count.kind, str(count), _plot(count, heard is None), _birds(count, *heard) if heard else [])
        for count in counts
    ]
    report = Report(kinds, notes, method, heard[0].name if heard else None)
    if path.suffix.lower() == ".json":
        results.write(path, to_json(report))
    else:
        results.write(path, templates.get_template("census.html").render(report=report).encode(errors="replace"))
