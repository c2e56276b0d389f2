"""The sight model on cattle faces, which stand in for individually labelled birds."""

import time
from collections import Counter, defaultdict

import numpy as np

from benchmarks.accuracy.field_trial import field_trial
from benchmarks.accuracy.pictures import beside_baseline, beside_report, draws, identify, listed
from benchmarks.harness import DATA, WORK, Figure, read_csv, study_in
from ringless_models.gallery import build_gallery
from ringless_models.runtime import load_runtime
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.sight import Sight, cut_out
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared import heap

FACES = DATA / "cattle-faces"


def _int8_loss(study: Study) -> float:
    """Both files' top-1, each with a gallery of the training days made the same way."""
    folder = choose_bundle(study, None)
    trained = read_provenance(folder).sight
    files = study.work.glob(f"sight-{trained.fingerprint}/{trained.spec.recipe}-*/**/sight-float.onnx")
    (exact,) = (file for file in files if file.parent.name != "calibration")
    train, test = read_csv(FACES / "train.csv"), read_csv(FACES / "test.csv")
    crops = [cut_out(open_picture(FACES / row["file"]), None, trained.spec.input, False) for row in train + test]
    names, count = np.array([row["individual"] for row in train + test]), len(train)
    days = np.array([row["day"] for row in train], "datetime64[D]").astype(int)
    top1 = []
    for file in (exact, folder / trained.spec.model):
        embeddings = Sight(load_runtime(file), trained.spec).embed_all(crops)
        gallery = build_gallery(embeddings[:count], names[:count], days)
        top1.append((np.array(gallery.names)[gallery.scores(embeddings[count:]).argmax(1)] == names[count:]).mean())
    return top1[0] - top1[1]


def _vgg19_epoch(pictures: int) -> float:
    """Processor seconds, from the quickest of four bare training steps with no augmentation."""
    import torch

    from ringless_models.training.sight.vgg19 import BATCH, Vgg19

    heap.keep_freed()
    network = Vgg19(32, 224, 0.5, "none").to(memory_format=torch.channels_last)
    optimiser, times = torch.optim.Adam(network.parameters(), 1e-5), []
    batch = torch.rand(BATCH, 3, 224, 224).to(memory_format=torch.channels_last)
    for _ in range(4):
        start = time.process_time()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network.classes(network(batch)), torch.arange(BATCH)).backward()
        optimiser.step()
        times.append(time.process_time() - start)
    return min(times) * pictures / BATCH


def accuracy(study: Study) -> list[Figure]:
    test = listed(FACES.name, "test")
    known, strangers = identify(study, test, "test"), identify(study, listed(FACES.name, "stranger"), "stranger")
    right, named, scores, stranger_scores = known.right, known.named, known.scores, strangers.scores
    votes = defaultdict(Counter)
    for truth, nearest, score in zip(test, known.nearest, scores, strict=True):
        votes[truth["individual"], truth["day"]][nearest] += score
    by_day = [tally.most_common(1)[0][0] == name for (name, _), tally in votes.items()]
    return [
        Figure("top-1 per picture", right.mean(), least=0.94),
        Figure("top-1 by vote over an animal's day", np.mean(by_day), least=0.98),
        Figure(
            "strangers accepted with 90% of known kept", (stranger_scores >= np.quantile(scores, 0.1)).mean(), most=0.2
        ),
        Figure("default threshold: known named rightly", (named & right).mean(), least=0.75),
        Figure("default threshold: known named wrongly", (named & ~right).mean(), most=0.02),
        Figure("default threshold: strangers named", strangers.named.mean(), most=0.08),
        Figure("top-1 lost to int8", _int8_loss(study), most=0.01),
        *beside_report(study, known, strangers),
    ]


def cattle() -> list[Figure]:
    later = [FACES / "test.csv", FACES / "stranger.csv"]
    study, cost, station = field_trial(WORK / "cattle", FACES / "train.csv", later, cropped=True)
    figures = accuracy(study)
    return [
        *figures,
        *beside_baseline(FACES.name, figures[0].value, [168]),
        Figure("retrain, in processor minutes", cost / 60),
        Figure("retrain, in VGG19 epochs", cost / _vgg19_epoch(len(read_csv(FACES / "train.csv"))), most=3),
        *station,
    ]


def cattle_draws() -> list[Figure]:
    """Each draw trains a network of its own. It needs the row `cattle` to have run."""
    return draws(FACES.name, study_in(WORK / "cattle"))
