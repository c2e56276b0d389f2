"""Making a bundle: one at a time, and visible only once it is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ringless_server.bundles import new_draft, next_name, publish
from ringless_server.retrain import provenance
from ringless_server.retrain.provenance import Provenance
from ringless_server.retrain.report import render_report
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError


@contextmanager
def drafting(study: Study) -> Iterator[Path]:
    try:
        lock = FileLock(study.folder / "retrain.lock").acquire(timeout=0)
    except Timeout:
        raise RinglessError("another retrain or enrolment is running on this study") from None
    with lock:
        draft = new_draft(study)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def release(study: Study, draft: Path, made: Provenance) -> Path:
    for file in list(draft.iterdir()):
        if file.name in made.models.needed_files:
            with file.open("rb+") as written:
                durable.flush(written)
        else:
            file.unlink()
    name = next_name(study)
    durable.write(draft / provenance.FILE, made.model_dump_json(indent=1).encode())
    durable.write(draft / "report.html", render_report(name, made).encode())
    return publish(study, draft, name, made.models)
