"""Writing a bundle: one at a time, and visible only once it is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ringless_server.evaluation.gate import examine
from ringless_server.fleet.orders import SELFTEST
from ringless_server.inference.selftest import compose_self_test
from ringless_server.registry.bundles import new_draft, next_name, seal
from ringless_server.registry.provenance import Provenance, companions
from ringless_server.registry.summary import REPORT
from ringless_server.study.folder import Study
from ringless_server.training.report import render_report
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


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


def release(study: Study, draft: Path, provenance: Provenance) -> Path:
    """The gate's decision is in the folder before the folder appears, so no crash leaves a bundle that seems fit."""
    for file in list(draft.iterdir()):
        if file.name in provenance.models.needed_files or file in companions(draft):
            with file.open("rb+") as written:
                durable.flush(written)
        else:
            file.unlink()
    name = next_name(study)
    durable.write(draft / REPORT, provenance.model_dump_json(indent=1).encode())
    seal(study, draft, name, provenance.models)
    durable.write(draft / SELFTEST, compose_self_test(study, draft).model_dump_json().encode())
    decision = examine(study, draft, provenance.group)
    if decision:
        decision.save(draft)
    durable.write(draft / "report.html", render_report(name, provenance, decision).encode())
    durable.move(draft, study.bundles / name)
    return study.bundles / name
