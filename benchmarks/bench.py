"""`make bench`: time from 1080p JPEGs to identities, beside other pipelines on the same machine, on one core.

It uses the bundle from `make accuracy ROWS=feeder-bare`. The baselines have random weights, which cost the same.
"""

import hashlib
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision

from harness import DATA, WORK, Figure, ringless, run_rows
from ringless_device.clock import SystemClock
from ringless_device.journal import Journal
from ringless_device.recognition import Recognition
from ringless_models.pictures import open_picture
from ringless_models.preprocessing import crop, to_input
from ringless_models.recogniser import Recogniser
from ringless_models.runtime import load_runtime
from ringless_server.bundles import choose_bundle
from ringless_server.study import Study
from ringless_shared import settings
from ringless_shared.bundle import Preprocessing
from ringless_shared.records import WHOLE_PICTURE, Picture

FEW, MANY = 30, 300


def _frames(folder: Path, count: int) -> list[Path]:
    """Test frames, enlarged to a station's size."""
    folder.mkdir()
    sources = sorted((DATA / "feeder-frames" / "test").iterdir())
    for number in range(count):
        open_picture(sources[number % len(sources)]).resize((1920, 1080)).save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def _seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def _station(study: Study, bundle: Path, files: list[Path], card: Path) -> float:
    journal, clock = Journal(card), SystemClock()
    (card / "bundles").symlink_to(bundle.parent)
    journal.set_notes(received=bundle.name)
    recognition = Recognition(
        settings.load(settings.StationSettings, study.folder / "stations" / "trial.toml"), journal
    )
    recognition.step(clock)
    for jpeg in map(Path.read_bytes, files):
        same = {"trigger": "motion", "tag": None, "cropped": False, "perch": WHOLE_PICTURE}
        sha256 = hashlib.sha256(jpeg).hexdigest()
        journal.add_picture(
            Picture(id=uuid.uuid4().hex, stamp=clock.now(), sha256=sha256, size=len(jpeg), **same), jpeg
        )
    return _seconds(lambda: recognition.step(clock), len(files))


def _in_onnxruntime(network: torch.nn.Module, side: int, file: Path, folder: Path) -> float:
    shape, picture = Preprocessing(width=side, height=side), open_picture(file)
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, side, side),), folder / "baseline.onnx", verbose=False)
    runtime = load_runtime(folder / "baseline.onnx")
    box = None if side > 224 else (0, 0, 400, 300)
    runtime.run(to_input(crop(picture, shape, box)[None], shape))
    return _seconds(lambda: runtime.run(to_input(crop(picture, shape, box)[None], shape)), 5)


class _SsdConvolutions(torch.nn.Module):
    """Leaves out the decoding of boxes, in the baseline's favour."""

    def __init__(self) -> None:
        super().__init__()
        self.ssd = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=2)
        for weights in self.ssd.parameters():
            if weights.ndim == 4:  # Its own start shrinks values to denormals, which are slow.
                torch.nn.init.kaiming_normal_(weights)

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        return list(self.ssd.head(list(self.ssd.backbone(pictures).values())).values())


def sight() -> list[Figure]:
    if not (WORK / "feeder-bare" / "retrained").exists():
        sys.exit("Run `make accuracy ROWS=feeder-bare` first")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    study = Study(WORK / "feeder-bare" / "study")
    bundle = choose_bundle(study, None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = {}
        for count in (FEW, MANY):
            files = _frames(folder / str(count), count)
            command[count] = (
                ringless("identify", folder / str(count), "--csv", folder / "out.csv", "--bundle", bundle) / count
            )
        station = _station(study, bundle, files, folder / "card")
        recogniser = Recogniser(bundle)
        birds = np.mean([len(recogniser.find(open_picture(file))) for file in files])
        decode = _seconds(lambda: open_picture(files[0]), 20)
        swin = _in_onnxruntime(timm.create_model("swin_tiny_patch4_window7_224", num_classes=0), 224, files[0], folder)
        today = decode + _in_onnxruntime(_SsdConvolutions(), 320, files[0], folder) + birds * swin
        # With random weights it would outline 100 things; real frames have about two.
        mask_rcnn = torchvision.models.detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_detections_per_img=2)
        frame = torchvision.transforms.functional.to_tensor(open_picture(files[0]))
        with torch.inference_mode():
            paper = min(_seconds(lambda: mask_rcnn.eval()([frame])) for _ in range(2))
        paper += decode + birds * _in_onnxruntime(timm.create_model("vgg19").features, 224, files[0], folder)
    return [
        Figure("birds per frame", birds),
        Figure("station's recogniser, ms per frame", 1000 * station),
        Figure(f"identify, {FEW} frames with start-up, ms per frame", 1000 * command[FEW]),
        Figure(f"identify, {MANY} frames with start-up, ms per frame", 1000 * command[MANY]),
        Figure("SSDlite and Swin-T in onnxruntime, ms per frame", 1000 * today),
        Figure("Mask R-CNN in torch and VGG19 in onnxruntime, ms per frame", 1000 * paper),
        Figure(
            "times as fast as SSDlite and Swin-T, at the slower interface", today / max(station, command[MANY]), least=2
        ),
        Figure("times as fast as Mask R-CNN and VGG19", paper / max(station, command[MANY]), least=100),
    ]


run_rows({"sight": sight})
