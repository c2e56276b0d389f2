"""Fetching the best answer's frozen backbone, and writing it as an int8 file that runs without torch."""

import tempfile
from pathlib import Path

import numpy as np

from ringless_models.matching.backbone import BACKBONE, INPUT
from ringless_models.training.backbones import load_backbone
from ringless_models.training.export import export
from ringless_models.training.loop import Job, Progress
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


def export_backbone(path: Path, progress: Progress) -> None:
    try:
        # With no pooling and no head, it gives every token.
        network = load_backbone(BACKBONE, None, size=INPUT.width, num_classes=0, global_pool="")
    except RinglessError:
        raise RinglessError(f"the best answer needs {BACKBONE} from Hugging Face. Go online once.") from None
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as scratch:
        blank = np.zeros((1, 3, INPUT.height, INPUT.width), np.float32)
        _, int8 = export(Job(Path(scratch), progress), "backbone", network, blank, dynamic=True)
        durable.write(path, int8.read_bytes())
