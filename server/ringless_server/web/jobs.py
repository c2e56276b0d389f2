"""Commands that a page starts. Each runs as a process of its own, with a folder under `jobs/`."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel, ValidationError

from ringless_server.study.folder import Study
from ringless_server.web import job_runner
from ringless_shared.errors import HeldBack, RinglessError
from ringless_shared.io import durable

type Kind = Literal["retrain", "census", "strangers", "suggest", "import", "export", "reidentify", "backup"]

_SHOWN_BYTES = 20_000


class Job(BaseModel):
    """A `stopped` one was cut short, as when the machine was switched off. `arguments` follow the command's name."""

    name: str
    kind: Kind
    author: str
    text: str
    utc: float
    state: Literal["running", "done", "failed", "stopped"]
    process: tuple[int, float]
    arguments: list[str] = []
    held_back: bool = False
    """It made a bundle, which the gate did not let out."""

    output: str = ""


def _is_alive(pid: int, created: float) -> bool:
    with suppress(psutil.Error):
        return psutil.Process(pid).create_time() == created
    return False


class Jobs:
    def __init__(self, study: Study) -> None:
        self._study, self._lock = study, threading.Lock()

    def folder(self, name: str) -> Path:
        folder = self._study.folder / "jobs" / name
        if not re.fullmatch(r"[a-z]+-[0-9]{1,20}", name) or not (folder / "job.json").exists():
            raise RinglessError("there is no such job")
        return folder

    def get(self, name: str, with_output: bool = True) -> Job:
        folder = self.folder(name)
        try:
            job = Job.model_validate_json((folder / "job.json").read_bytes())
        except ValidationError:
            raise RinglessError(f"the record of job {name} is damaged") from None
        if job.state == "running":
            alive, ending = _is_alive(*job.process), folder / job_runner.EXIT_CODE
            if ending.exists() and (code := ending.read_text()):
                job.held_back = code == str(HeldBack.exit_code)
                job.state = "done" if code == "0" or job.held_back else "failed"
            elif not alive:
                job.state = "stopped"
        if with_output:
            with suppress(FileNotFoundError), (folder / "output").open("rb") as output:
                output.seek(max(0, (folder / "output").stat().st_size - _SHOWN_BYTES))
                job.output = output.read().decode(errors="replace")
        return job

    def _names(self, kind: Kind) -> list[str]:
        return sorted((file.parent.name for file in self._study.folder.glob(f"jobs/{kind}-*/job.json")), reverse=True)

    def latest(self, kind: Kind, most: int = 1) -> list[Job]:
        """Newest first. Only that one has its output."""
        jobs: list[Job] = []
        for name in self._names(kind)[:most]:
            with suppress(RinglessError):
                jobs.append(self.get(name, with_output=not jobs))
        return jobs

    def newest(self, kind: Kind) -> Job | None:
        return next(iter(self.latest(kind)), None)

    def delete_older(self, kind: Kind, keep: int) -> None:
        for name in self._names(kind)[keep:]:
            shutil.rmtree(self._study.folder / "jobs" / name, ignore_errors=True)

    def start(
        self, kind: Kind, arguments: list[str], author: str, text: str, afterwards: Callable[[Job], None] | None = None
    ) -> Job:
        """It runs in its folder, so a file that `arguments` name goes there."""
        with self._lock:
            if (other := self.newest(kind)) and other.state == "running":
                raise RinglessError(f"{other.author} has a job of this kind running already: {other.text}")
            folder = self._study.folder / "jobs" / f"{kind}-{time.time_ns() // 10**6}"
            folder.mkdir(parents=True)
            command = [
                sys.executable,
                "-P",
                job_runner.__file__,
                f"--study={self._study.folder.resolve()}",
                kind,
                *arguments,
            ]
            # Commands record their changes under the login name.
            environment = os.environ | {"LOGNAME": author, "PYTHONIOENCODING": "utf-8"}
            with (folder / "output").open("wb") as output:
                process = psutil.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder, env=environment
                )
            with suppress(psutil.Error):
                process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
            job = Job(
                name=folder.name,
                kind=kind,
                author=author,
                text=text,
                utc=time.time(),
                state="running",
                process=(process.pid, process.create_time()),
                arguments=arguments,
            )
            durable.write(folder / "job.json", job.model_dump_json().encode())

        def watch() -> None:
            process.wait()  # Or it would linger as a zombie.
            if afterwards:
                afterwards(self.get(job.name, with_output=False))

        threading.Thread(target=watch, daemon=True).start()
        return job
