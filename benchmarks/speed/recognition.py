"""Recognising, counting and starting, each beside its rival in the same run, in processor time."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.drawn import drawn_study
from benchmarks.harness import Figure, cost, read_csv, ringless, study_in
from ringless_models.clustering.census import Census
from ringless_models.gallery import Gallery, unit
from ringless_models.sound.files import read_clip
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.demo.drawing import draw_picture
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_night
from ringless_server.registry.bundles import choose_bundle


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median."""
    times = []
    with threadpool_limits(1):
        for _ in range(runs):
            began = time.process_time()
            work()
            times.append(time.process_time() - began)
    return statistics.median(times)


def frame(file: Path, seed: int) -> Path:
    """1080p, with one bird, and a sensor's noise to make the JPEG a real one's size."""
    random = np.random.default_rng(seed)
    pixels = np.asarray(Image.fromarray(draw_picture(0, [1 + seed % 9], random)[0]).resize((1920, 1080)))
    Image.fromarray((pixels + random.normal(0, 3, (1080, 1920, 1))).clip(0, 255).astype(np.uint8)).save(
        file, quality=90
    )
    return file


def pictures() -> list[Figure]:
    from benchmarks.load.station import daemon_seconds
    from benchmarks.speed import rivals

    study = drawn_study()
    with tempfile.TemporaryDirectory() as name:
        files = [frame(Path(name, f"{seed}.jpg"), seed) for seed in range(20)]
        (many := Path(name, "many")).mkdir()
        for number in range(1000):
            (many / f"{number}.jpg").hardlink_to(files[number % 20])
        options = ["--csv", table := Path(name, "who.csv"), "--study", study.folder]
        few = ringless("identify", *files, *options) / 20
        ours = {"identify, 1,000 pictures": ringless("identify", many, *options) / 1000}
        ours["the station's daemon"] = daemon_seconds(files)
        papers = seconds(partial(rivals.the_papers(), files[0]), 3)
        todays = seconds(partial(rivals.todays(), files[0]), 21)
        figures = [Figure("birds found a picture", len(read_csv(table)) / 1000, least=0.95)]
    figures += [Figure("Mask R-CNN and VGG19, ms", 1000 * papers), Figure("SSDlite and Swin-T, ms", 1000 * todays)]
    for way, each in ours.items():
        figures += [
            Figure(f"{way}: ms", 1000 * each),
            Figure("  times faster than Mask R-CNN and VGG19", papers / each, least=100),
            Figure("  times faster than SSDlite and Swin-T", todays / each, least=2),
        ]
    return [*figures, Figure("identify, 20 pictures, start-up included: ms", 1000 * few)]


def night() -> list[Figure]:
    """`identify` pays for its start-up, and BirdNET does not."""
    from benchmarks.speed import rivals

    study, birdnet, figures = drawn_study(), rivals.birdnet(), []
    with tempfile.TemporaryDirectory() as name:
        sound = read_clip(record_night(Path(name), 9, MIDNIGHT, [1, 2, 3, 4], 2)[0]).at(24_000)
        for minutes, least in ((5, None), (120, 10)):
            soundfile.write(file := Path(name, "night.wav"), np.resize(sound, minutes * 60 * 24_000), 24_000)
            ours = ringless("identify", file, "--csv", table := Path(name, "who.csv"), "--study", study.folder)
            figures += [
                Figure(f"{minutes} minutes with {len(read_csv(table))} calls: seconds", ours),
                Figure("  times faster than BirdNET", seconds(partial(birdnet, file)) / ours, least=least),
            ]
    return figures


def clustering() -> list[Figure]:
    from sklearn.cluster import HDBSCAN

    random, figures = np.random.default_rng(1), []
    for calls, least in ((2000, None), (20_000, 1)):
        features = random.normal(0, 1, (20, 32))[random.integers(20, size=calls)] + random.normal(0, 0.5, (calls, 32))
        ours, theirs = (seconds(partial(method.fit, features)) for method in (Census(), HDBSCAN(copy=True)))
        figures += [
            Figure(f"{calls:,} calls: seconds", ours),
            Figure("  times faster than HDBSCAN", theirs / ours, least=least),
        ]
    return figures


def large_gallery() -> list[Figure]:
    recogniser, random = Recogniser(choose_bundle(drawn_study(), None)), np.random.default_rng(0)
    birds = random.standard_normal((5000, 1, 256), np.float32)
    vectors = unit(birds + random.standard_normal((5000, 32, 256), np.float32)).reshape(-1, 256)
    gallery = Gallery([str(bird) for bird in range(5000)], np.full(5000, 32), vectors)
    matching = seconds(lambda: gallery.verdict(gallery.scores(birds[7])[0]), 51)
    with tempfile.TemporaryDirectory() as name:
        file = frame(Path(name, "frame.jpg"), 0)
        whole = matching + seconds(lambda: recogniser.identify(open_picture(file)), 21)
    return [Figure("matching 5,000 birds, as a share of a frame", matching / whole, most=0.1)]


def many_files() -> list[Figure]:
    """Tiny pictures that are already cut to the bird, a thousand to a folder."""
    peaks = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        for count in (100, 100_000):
            folder = Path(name, str(count))
            for number in range(count):
                (file := folder / f"bird {number // 1000}" / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
                Image.new("RGB", (16, 16), (number % 255, 0, 0)).save(file, comment=str(number))
            commands = {
                "identify": ["--csv", Path(name, "who.csv"), "--study", drawn_study().folder],
                "import pictures": ["--study", study_in(Path(name, f"of {count}")).folder],
            }
            for command, options in commands.items():
                peaks[command].append(cost(*command.split(), folder, "--cropped", *options)[1])
    return [
        figure
        for command, (few, many) in peaks.items()
        for figure in (
            Figure(f"{command}, 100 files: MB", few),
            Figure("  100,000 files", many, most=round(1.15 * few)),
        )
    ]


def start_up() -> list[Figure]:
    """The quickest of seven, on the clock."""

    def wall(*arguments: object) -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - began

    commands = {
        "torch": ["-c", "import torch"],
        "--help": ["-m", "ringless_server", "--help"],
        "status": ["-m", "ringless_server", "status", "--study", drawn_study().folder],
    }
    torch, *ours = np.min([[wall(*command) for command in commands.values()] for _ in range(7)], 0)
    return [
        Figure(f"{name}: times faster than importing torch, which takes {torch:.2f} s", torch / took, least=4)
        for name, took in zip(list(commands)[1:], ours, strict=True)
    ]
