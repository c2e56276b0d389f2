"""The pages, exports and log imports at the size of a large study."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import WORK, Figure, copy_of, cost, study_in, wait_for
from benchmarks.load.large_study import demo_study, large_study
from ringless_server.demo.processes import running
from ringless_server.demo.season import tag_of
from ringless_server.study.folder import Study

PAGES = (
    "",
    "birds",
    "birds?search=r",
    "bird?name=Alder",
    "review",
    "review?kind=box",
    "models",
    "census",
    "changes",
    "station?name=north",
    "season",
    "import",
    "export",
)
_LINES = 1_000_000
_PANDAS = """import sys, time, pandas
began = time.perf_counter()
if sys.argv[1].endswith("csv"):
    pandas.to_datetime(pandas.read_csv(sys.argv[1], dtype=str).time, format="%Y-%m-%d %H:%M:%S")
else:
    log = pandas.read_csv(sys.argv[1], sep=" ", skiprows=1, names=["tag", "day", "time"], dtype=str)
    pandas.to_datetime(log.day + " " + log.time, format="%m/%d/%y %H:%M:%S")
print(time.perf_counter() - began)"""


def _page_times(study: Study) -> dict[str, float]:
    """Milliseconds until the HTML has come, as the median of 40."""
    with (
        running("ringless_server", "serve", "--study", study.folder, log=WORK / "pages.log"),
        httpx.Client(base_url=f"http://127.0.0.1:{study.settings.api_port}/", trust_env=False, timeout=60) as client,
    ):

        def fetch(path: str) -> float:
            began = time.perf_counter()
            client.get(path).raise_for_status()
            return 1000 * (time.perf_counter() - began)

        def first() -> float | None:
            with suppress(httpx.ConnectError):
                return fetch("")
            return None

        times = {"first": wait_for(first, "the pages")}
        return times | {path: float(np.median([fetch(path) for _ in range(40)])) for path in PAGES}


def pages() -> list[Figure]:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        small, large = _page_times(copy_of(demo_study(), Path(name))), _page_times(season := large_study())
    return [
        *(
            Figure(f"/{path}: {large[path]:.1f} ms, as a multiple of the demo's", large[path] / small[path], most=3)
            for path in PAGES
        ),
        Figure("seconds for the first page after the server starts", large["first"] / 1000),
        Figure(
            "seconds to digest every day afresh, as after an upgrade",
            float((season.folder.parent / "digested").read_text()),
        ),
    ]


def exports() -> list[Figure]:
    figures, studies = [], (large_study(18), large_study())
    for what, out in (
        ("reads", "x.parquet"),
        ("reads", "x.csv"),
        ("visits", "x.csv"),
        ("identifications", "x.parquet"),
        ("gbi", "x.csv"),
    ):
        with tempfile.TemporaryDirectory(dir=WORK) as name:
            (_, small), (seconds, large) = (
                cost("export", what, "--out", Path(name, out), "--study", sized.folder) for sized in studies
            )
        figures.append(
            Figure(
                f"{what} as {out[2:]}: {seconds:.0f} s, {large:.0f} MB; over a tenth of the study's MB",
                large / small,
                most=1.2,
            )
        )
    return figures


def log_import() -> list[Figure]:
    random, figures = np.random.default_rng(0), []
    moments = (np.datetime64("2025-04-01T00:00:00") + np.cumsum(random.geometric(0.1, _LINES))).astype(object)
    tags = [tag_of(bird) for bird in random.integers(200, size=_LINES)]
    texts = {
        "GR1DATA.txt": "GR1DATA\r"
        + "".join(f"{tag} {at:%m/%d/%y %T}\r" for tag, at in zip(tags, moments, strict=True)),
        "feedr.csv": "animal_id,time,logger_id\n"
        + "".join(f"{tag},{at},{2200 + int(tag[-1], 16) % 4}\n" for tag, at in zip(tags, moments, strict=True)),
    }
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        for file, text in texts.items():
            (path := Path(name, file)).write_bytes(text.encode())
            pandas = min(float(subprocess.check_output([sys.executable, "-c", _PANDAS, path])) for _ in range(2))
            seconds, memory = cost("import", "reads", path, "--study", (study := study_in(Path(name))).folder)
            shutil.rmtree(study.folder)
            figures.append(
                Figure(
                    f"{file}: {seconds:.1f} s and {memory:.0f} MB, as a multiple of pandas' {pandas:.2f} s",
                    seconds / pandas,
                    most=10,
                )
            )
    return figures
