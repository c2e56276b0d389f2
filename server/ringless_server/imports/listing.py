"""The pictures or calls that an import was given, with one spelling for each bird."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.media_lists import Listed, list_media


def spellings(given: Counter[str | None], known: Iterable[str]) -> dict[str | None, str]:
    """`Blue` and `blue` are one bird, under the study's spelling or else the commonest."""
    names = [name for name, _ in given.most_common() if name]
    every = [*known, *names]
    spelling = {name.casefold(): name for name in reversed(every)}
    padded = {name.lstrip("0"): name for name in every if name.isdigit() and len(name) in (10, 15)}
    for name in names:
        if name.isdigit() and padded.get(name, name) != name:
            raise RinglessError(
                f"{name} looks like tag {padded[name]} without its leading zeros. Save that column as text."
            )
    return {name: spelling[name.casefold()] for name in names}


class Listing:
    """Folders are walked twice, so that a bad name stops the import before it starts and no list of files is held.

    `fixed` holds for every file. The study's own media are passed over, if they lie in a folder that was given.
    """

    def __init__(
        self,
        study: Study,
        paths: list[Path],
        order: Order | None,
        suffixes: Collection[str],
        known: Iterable[str],
        fixed: dict[str, str | None],
    ) -> None:
        self._list, self._fixed = partial(list_media, paths, order, suffixes, study.media), fixed
        names = Counter(fixed.get("individual", item.individual) for item in self._list())
        self.count, self._spelling = names.total(), spellings(names, known)

    def items(self, doing: str) -> Iterator[Listed]:
        for item in progress(self._list(), doing, self.count):
            name = self._fixed.get("individual", item.individual)
            station = self._fixed.get("station", item.station)
            yield replace(item, individual=self._spelling.get(name, name), station=station)
