"""What needs no training: frozen DINOv2-S in float, with scikit-learn's classifiers."""

from pathlib import Path

import numpy as np
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import WORK
from ringless_models.gallery import unit
from ringless_models.training.backbones import load_backbone
from ringless_models.training_settings import PretrainedSettings
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.preprocessing import crop, to_input
from ringless_shared.protocol.bundle import Preprocessing

type Rows = list[dict[str, str]]


@torch.no_grad()
def _tokens(files: list[str], size: int, cache: Path) -> np.ndarray:
    """Each picture's class token and mean patch token."""
    if not cache.exists():
        backbone = load_backbone(PretrainedSettings().backbone, None, size=size, num_classes=0).eval()
        shape, found = Preprocessing(width=size, height=size), []
        for file in files:
            pixels = to_input(crop(open_picture(Path(file)), shape)[None], shape)
            tokens = backbone.forward_features(torch.from_numpy(pixels))[0]
            found.append(np.stack([tokens[0], tokens[1:].mean(0)]))
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, unit(np.stack(found)))
    return np.load(cache)


def best_baseline(name: str, train: Rows, test: Rows, sizes: list[int]) -> tuple[str, float]:
    """Its description and top-1. It is chosen with the test list in hand, which flatters it."""
    names, count, top1 = np.array([row["individual"] for row in train + test]), len(train), {}
    classifiers = {
        "nearest neighbour": KNeighborsClassifier(1, metric="cosine"),
        **{f"LDA {share}": LinearDiscriminantAnalysis("lsqr", share) for share in (0.1, 0.3, 0.6)},
    }
    for size in sizes:
        tokens = _tokens([row["file"] for row in train + test], size, WORK / "baselines" / f"{name}-{size}.npy")
        for kind, features in (("class token", tokens[:, 0]), ("with patches", tokens.reshape(len(tokens), -1))):
            for method, classifier in classifiers.items():
                classifier.fit(features[:count], names[:count])
                top1[f"{size} px, {kind}, {method}"] = classifier.score(features[count:], names[count:])
    return max(top1.items(), key=lambda item: item[1])
