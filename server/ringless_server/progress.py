"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import track

_LOG_EVERY_SECONDS = 30


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def progress[Item](items: Iterable[Item], what: str, total: int, done: int = 0) -> Iterator[Item]:
    if done:
        say(f"{what}: " + ("already done" if done == total else f"resuming at {done} of {total}"))
    if sys.stderr.isatty() and done < total:
        yield from track(items, what, total=total, completed=done, console=Console(stderr=True))
        return
    spoke = -float("inf")
    for count, item in enumerate(items, done):
        if time.monotonic() - spoke > _LOG_EVERY_SECONDS:
            say(f"{what}: {count} of {total}")
            spoke = time.monotonic()
        yield item
