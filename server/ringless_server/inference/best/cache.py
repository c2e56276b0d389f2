"""Where the best answer keeps what it has worked out. All of it is safe to delete."""

from pathlib import Path

from ringless_server.study.folder import Study

FORMAT = 1
"""Raise it whenever the features or the files change. A cache of another format is deleted and made again."""

BACKBONE_FILE = "backbone.onnx"


def cache_of(study: Study) -> Path:
    return study.folder / "cache" / f"best-{FORMAT}"
