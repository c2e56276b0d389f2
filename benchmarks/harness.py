"""What the long checks share: real commands, a cache of slow steps, and a table with floors."""

import csv
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ringless_server.demo.processes import free_ports
from ringless_server.study import Study

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
WORK = Path(__file__).resolve().parents[1] / ".work"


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


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def run_rows(rows: dict[str, Callable[[], list[Figure]]]) -> None:
    chosen = sys.argv[1:] or list(rows)
    if set(chosen) - set(rows):
        sys.exit(f"The rows are: {', '.join(rows)}")
    if not DATA.is_dir():
        sys.exit(f"This check needs the real data sets in {DATA}")
    missed = 0
    for name in chosen:
        figures = rows[name]()
        print(f"\n{name}", *figures, sep="\n  ", flush=True)
        missed += sum(figure.missed for figure in figures)
    sys.exit(f"{missed} figures missed their floor" if missed else 0)
