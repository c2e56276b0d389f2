"""A bundle's models, answering with the names that its birds have today."""

from copy import replace
from pathlib import Path

from ringless_models.gallery import Gallery
from ringless_models.sound.listener import Listener
from ringless_models.vision.recogniser import Recogniser
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.names import Names
from ringless_server.study.folder import Study


def renamed(gallery: Gallery, study: Study | None) -> Gallery:
    """With no study, the names stay as they were when the bundle was trained."""
    if study is None:
        return gallery
    with study.store.connect() as connection:
        names = Names(connection)
    return replace(gallery, names=[names.identify(name, "model", UNDATED, NOWHERE).bird for name in gallery.names])


def recogniser_of(folder: Path, study: Study | None) -> Recogniser:
    recogniser = Recogniser(folder)
    recogniser.gallery = recogniser.gallery and renamed(recogniser.gallery, study)
    return recogniser


def listener_of(folder: Path, study: Study | None) -> Listener:
    listener = Listener(folder)
    listener.galleries = {kind: renamed(gallery, study) for kind, gallery in listener.galleries.items()}
    return listener
