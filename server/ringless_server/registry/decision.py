"""What the gate decided about a bundle. It lies in the bundle's folder."""

from pathlib import Path
from typing import Literal

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable

FILE = "gate.json"
Outcome = Literal["passed", "thin", "worse"]


class Finding(Frozen):
    outcome: Outcome
    text: str


class Decision(Frozen):
    format: Literal[1] = 1
    against: str
    findings: list[Finding]
    overruled: bool = False

    @property
    def outcome(self) -> Outcome:
        outcomes = {finding.outcome for finding in self.findings}
        return "worse" if "worse" in outcomes else "thin" if "thin" in outcomes else "passed"

    @property
    def lets_through(self) -> bool:
        return self.overruled or self.outcome == "passed"

    @property
    def summary(self) -> str:
        return {
            "passed": f"passed the gate against {self.against}",
            "thin": f"the evidence is too thin to tell whether it is as good as {self.against}",
            "worse": f"it is worse than {self.against}",
        }[self.outcome] + ("; a person deployed it all the same" if self.overruled else "")

    def save(self, folder: Path) -> None:
        durable.write(folder / FILE, self.model_dump_json(indent=1).encode())


def read_decision(folder: Path) -> Decision | None:
    """None for a bundle that was written while none was deployed."""
    try:
        return Decision.model_validate_json((folder / FILE).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise RinglessError(f"{folder / FILE} is damaged. Delete it.") from None
