"""Working through files on every core. Decoding and the networks release the interpreter's lock, so threads do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from ringless_shared.errors import RinglessError


def cores() -> int:
    return os.process_cpu_count() or 1


def _started[Source, Result](
    work: Callable[[Source], Result], sources: Iterable[Source]
) -> Iterator[tuple[Source, Future[Result]]]:
    """Each source with its work under way. Only a few are in hand at a time, however many there are."""
    waiting: deque[tuple[Source, Future[Result]]] = deque()
    with ThreadPoolExecutor(cores()) as pool, threadpool_limits(1):
        try:
            for source in sources:
                waiting.append((source, pool.submit(work, source)))
                if len(waiting) > 8 * cores():
                    yield waiting.popleft()
            while waiting:
                yield waiting.popleft()
        finally:
            for _, future in waiting:
                future.cancel()


def in_order[Source, Result](work: Callable[[Source], Result], sources: Iterable[Source]) -> Iterator[Result]:
    return (future.result() for _, future in _started(work, sources))


def successes[Source, Result](
    work: Callable[[Source], Result], sources: Iterable[Source], skipped: list[str]
) -> Iterator[tuple[Source, Result]]:
    """In order. Why the others failed is added to `skipped`."""
    for source, future in _started(work, sources):
        try:
            result = future.result()
        except RinglessError as error:
            skipped.append(str(error))
        else:
            yield source, result
