"""A rival that needs no training: RootSIFT with local naive Bayes voting, as in HotSpotter."""

import time
from pathlib import Path

import cv2
import numpy as np

from ringless_models.matching.matcher import crop_size
from ringless_models.vision.pictures import open_picture

_KEYPOINTS = 900
_NEIGHBOURS = 5


def _describe(file: Path, upright: bool) -> np.ndarray:
    picture, sift = open_picture(file).convert("L"), cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.02)
    grey = np.asarray(picture.resize(crop_size(*picture.size)))
    if upright:
        places = dict.fromkeys((*point.pt, point.size, point.octave) for point in sift.detect(grey))
        _, histograms = sift.compute(grey, [cv2.KeyPoint(x, y, size, 0, 0, octave) for x, y, size, octave in places])
    else:
        _, histograms = sift.detectAndCompute(grey, None)
    if histograms is None:
        return np.zeros((1, 128), np.float32)
    return np.sqrt(histograms / np.maximum(histograms.sum(1, keepdims=True), 1))


def nearest_by_root_sift(references: list[Path], names: list[str], queries: list[Path], upright: bool) -> list[str]:
    known, described = np.unique(names, return_inverse=True), [_describe(file, upright) for file in references]
    owners, descriptors = np.repeat(known[1], [len(rows) for rows in described]), np.concatenate(described)
    cv2.setRNGSeed(0)
    index, answers = cv2.flann.Index(descriptors, {"algorithm": 1, "trees": 4}), []
    for file in queries:
        nearest, distances = index.knnSearch(_describe(file, upright), _NEIGHBOURS + 1, params={"checks": 128})
        gains = np.zeros((len(nearest), len(known[0])))
        np.maximum.at(gains, (np.arange(len(nearest))[:, None], owners[nearest]), distances[:, -1:] - distances)
        answers.append(str(known[0][gains.sum(0).argmax()]))
    return answers


def seconds_a_pair(files: list[Path]) -> float:
    """Of processor time, to match two pictures' ready-made descriptors with OpenCV's brute-force matcher."""
    first, *others = (_describe(file, upright=False) for file in files)
    matcher, start = cv2.BFMatcher(), time.process_time()
    for other in others:
        matcher.knnMatch(first, other, 2)
    return (time.process_time() - start) / len(others)
