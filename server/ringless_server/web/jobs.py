"""Long commands that a page starts. Each runs as a process of its own, with a folder under `jobs/`."""

import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel

from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

Kind = Literal["retrain", "census", "strangers"]
_SHOWN_BYTES = 20_000


class Job(BaseModel):
    """`stopped` means that it ended while the server was not running, so only its output says how."""

    name: str
    kind: Kind
    author: str
    text: str
    utc: float
    state: Literal["running", "done", "failed", "stopped"]
    process: tuple[int, float]
    output: str = ""


class Jobs:
    def __init__(self, study: Study) -> None:
        self._study, self._lock = study, threading.Lock()
        self._watched: set[str] = set()

    def folder(self, name: str) -> Path:
        if (
            not re.fullmatch(r"[a-z]+-[0-9]{1,20}", name)
            or not (self._study.folder / "jobs" / name / "job.json").exists()
        ):
            raise RinglessError("there is no such job")
        return self._study.folder / "jobs" / name

    def get(self, name: str, with_output: bool = True) -> Job:
        watched, folder = name in self._watched, self.folder(name)
        job = Job.model_validate_json((folder / "job.json").read_bytes())
        if job.state == "running" and not watched:
            job.state = "stopped"
            with suppress(psutil.Error):
                job.state = "running" if psutil.Process(job.process[0]).create_time() == job.process[1] else "stopped"
        if with_output:
            with (folder / "output").open("rb") as output:
                output.seek(max(0, (folder / "output").stat().st_size - _SHOWN_BYTES))
                job.output = output.read().decode(errors="replace")
        return job

    def latest(self, kind: Kind, most: int = 1) -> list[Job]:
        """Newest first. Only that one has its output."""
        files = sorted(self._study.folder.glob(f"jobs/{kind}-*/job.json"), reverse=True)[:most]
        return [self.get(file.parent.name, file is files[0]) for file in files]

    def start(self, kind: Kind, options: list[str], author: str, text: str) -> Job:
        """It runs in its folder, so a file that `options` name goes there."""
        with self._lock:
            if any(job.state == "running" for job in self.latest(kind)):
                raise RinglessError(f"a {kind} job is running already")
            folder = self._study.folder / "jobs" / f"{kind}-{time.time_ns() // 10**6}"
            folder.mkdir(parents=True)
            command = [
                sys.executable,
                "-u",
                "-m",
                "ringless_server",
                kind,
                *options,
                f"--study={self._study.folder.resolve()}",
            ]
            with (folder / "output").open("wb") as output:
                process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder)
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
            )
            self._watched.add(job.name)
            durable.write(folder / "job.json", job.model_dump_json().encode())

        def watch() -> None:
            ended = job.model_copy(update={"state": "failed" if process.wait() else "done"})
            durable.write(folder / "job.json", ended.model_dump_json().encode())
            self._watched.discard(job.name)

        threading.Thread(target=watch, daemon=True).start()
        return job
