"""Working through files on every core. Decoding and the networks release the interpreter's lock, so threads do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Source = TypeVar("Source")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[Source], Result], sources: Iterable[Source]) -> Iterator[Result]:
    """Only a few are in hand at a time, however many there are."""
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores()) as pool, threadpool_limits(1):
        try:
            for source in sources:
                waiting.append(pool.submit(work, source))
                if len(waiting) > 8 * cores():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for one in waiting:
                one.cancel()
