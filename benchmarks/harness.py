"""What the long checks share: real commands, a cache of slow steps, and a table with floors."""

import csv
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ringless_server.demo.processes import free_ports
from ringless_server.study.folder import Study
from ringless_shared.settings import files as settings

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
WORK = Path(__file__).resolve().parents[1] / ".work"


# A child starts with its parent's peak, so the command reports its own.
_MEASURED = """import atexit, runpy, sys
atexit.register(lambda: print([line for line in open("/proc/self/status") if "VmHWM" in line][0].split()[1]))
runpy.run_module(sys.argv.pop(1), run_name="__main__")"""


@dataclass(frozen=True)
class Figure:
    """A figure with neither bound is only reported."""

    name: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        return (self.least is not None and self.value < self.least) or (
            self.most is not None and self.value > self.most
        )

    def __str__(self) -> str:
        bounds = {"at least": self.least, "at most": self.most}
        bound = ", ".join(f"{words} {value}" for words, value in bounds.items() if value is not None)
        return f"{self.name:<72}{self.value:>9.3f}  {bound}{'  MISSED' if self.missed else ''}"


def ringless(*arguments: object, package: str = "ringless_server") -> float:
    """Run a command, and return the processor seconds that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", package, *map(str, arguments)], check=True, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost(*arguments: object, package: str = "ringless_server") -> tuple[float, float]:
    """Seconds, and the peak in MB."""
    began, command = time.perf_counter(), [sys.executable, "-c", _MEASURED, package, *map(str, arguments)]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - began, int(said.split()[-1]) / 1000


def once(mark: Path, step: Callable[[], float]) -> float:
    if not mark.exists():
        mark.write_text(str(step()))
    return float(mark.read_text())


def study_in(folder: Path) -> Study:
    """With default settings, but for listening on this machine alone."""
    if not (folder / "study").exists():
        broker, api = free_ports(2)
        ringless("init", folder / "study", "--listen", "127.0.0.1", "--broker-port", broker, "--api-port", api)
    return Study(folder / "study")


def copy_of(study: Study, folder: Path) -> Study:
    """With ports of its own."""
    copy, (broker, api) = Path(shutil.copytree(study.folder, folder / "study")), free_ports(2)
    ports = {"api_port": api, "broker": study.settings.broker.model_copy(update={"port": broker})}
    settings.save(study.settings.model_copy(update=ports), copy / "ringless.toml")
    return Study(copy)


def wait_for[Result](condition: Callable[[], Result], what: str, seconds: float = 300) -> Result:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}")
        time.sleep(1)
    return result


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def run_rows(rows: dict[str, Callable[[], list[Figure]]], needs_data: bool = True) -> None:
    chosen = sys.argv[1:] or list(rows)
    if set(chosen) - set(rows):
        sys.exit(f"The rows are: {', '.join(rows)}")
    if needs_data and not DATA.is_dir():
        sys.exit(f"This check needs the real data sets in {DATA}")
    missed = 0
    for name in chosen:
        figures = rows[name]()
        print(f"\n{name}", *figures, sep="\n  ", flush=True)
        missed += sum(figure.missed for figure in figures)
    sys.exit(f"{missed} figures missed their floor" if missed else 0)
