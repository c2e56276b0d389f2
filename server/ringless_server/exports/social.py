"""Who was with whom: asnipe's group-by-individual matrix, and the network as GraphML."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from math import inf
from pathlib import Path
from typing import NamedTuple

import networkx

from ringless_server.evidence.flocks import Flock, gather
from ringless_server.evidence.names import SOURCES, Source
from ringless_server.exports.encounters import Encounter, of_visit
from ringless_server.exports.export_filter import NOBODY, ExportFilter
from ringless_server.exports.export_table import ExportTable, Time
from ringless_server.exports.r_lines import in_r, r_text
from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.io.tables import write_table


class Group(NamedTuple):
    """`birds` has, for each, the best source that put it there, and the bundle if that was a model."""

    station: str
    start: float
    end: float
    birds: dict[str, tuple[Source, str | None]]


class GroupRow(NamedTuple):
    group: int
    station: str
    start: Time
    end: Time
    by_person: int
    by_tag: int
    by_model: int
    bundles: str
    gap: float
    site: str | None


def _groups(wanted: ExportFilter) -> Iterator[Group]:
    """A flock that may go on past midnight waits for the next day."""
    flocks, gap = defaultdict[str, list[Flock[Encounter]]](list), wanted.study.settings.flock_gap

    def ended(before: float) -> Iterator[Group]:
        for station, own in sorted(flocks.items()):
            count = sum(flock.end + gap < before for flock in own)
            for flock in own[:count]:
                worst_first = sorted(flock.members, key=lambda met: -SOURCES.index(met.source))
                yield Group(
                    station, flock.start, flock.end, {met.bird: (met.source, met.bundle) for met in worst_first}
                )
            del own[:count]

    for days in wanted.dates():
        yield from ended(days[0].start)
        while days:
            day = days.pop()
            for visit in day.visits:
                if met := of_visit(visit):
                    gather(flocks[day.station], Flock(visit.start, visit.end, [met]), gap)
    yield from ended(inf)


def export_gbi(wanted: ExportFilter, path: Path) -> str:
    """The matrix holds nothing but 0 and 1, so what is known of each row goes in a file beside it."""
    beside, birds = path.with_name(f"{path.stem}-groups.csv"), set[str]()
    with tempfile.TemporaryFile("w+") as spool:
        for group in _groups(wanted):
            birds.update(group.birds)
            print(json.dumps(group), file=spool)
        if not birds:
            raise RinglessError(NOBODY)

        def groups() -> Iterator[Group]:
            spool.seek(0)
            return (Group(*json.loads(line)) for line in spool)

        def about(number: int, group: Group) -> GroupRow:
            sources, bundles = zip(*group.birds.values(), strict=True)
            by_person, by_tag, by_model = map(sources.count, SOURCES)
            return GroupRow(
                *(number, group.station, group.start, group.end, by_person, by_tag, by_model),
                bundles=" ".join(sorted(set(filter(None, bundles)))),
                gap=wanted.study.settings.flock_gap,
                site=wanted.site_name(group.station, group.start),
            )

        names = sorted(birds)
        count = write_table(path, names, ([int(name in group.birds) for name in names] for group in groups()))
        rows = (about(number, group) for number, group in enumerate(groups(), 1))
        ExportTable(GroupRow, rows, wanted.study.zone).to_csv(beside)
    line = in_r(f'gbi <- as.matrix(read.csv({r_text(path)}, check.names = FALSE, encoding = "UTF-8"))')
    return f"Wrote {count} groups by {len(names)} birds to {path}, and each group's place and time to {beside}\n{line}"


def _as_xml(text: str | None) -> str:
    return "".join(filter(str.isprintable, text or ""))


def export_network(wanted: ExportFilter, path: Path) -> str:
    """An edge's weight is the simple ratio index: of the groups that held either bird, the share that held both."""
    groups, bundles, pairs = defaultdict[str, Counter[str]](Counter), defaultdict(set), Counter[tuple[str, str]]()
    for group in _groups(wanted):
        pairs.update(combinations(sorted(group.birds), 2))
        for name, (source, bundle) in group.birds.items():
            groups[name][source] += 1
            bundles[name].add(bundle)
    if not groups:
        raise RinglessError(NOBODY)
    graph = networkx.Graph(gap=float(wanted.study.settings.flock_gap))
    for name, by_source in sorted(groups.items()):
        own, used = wanted.names.particulars(name), " ".join(sorted(filter(None, bundles[name])))
        texts = {"name": name, "bundles": used, "ring": own.ring, "sex": own.sex, "species": own.species}
        counts = {"groups": by_source.total()} | {f"by_{source}": by_source[source] for source in SOURCES}
        graph.add_node(_as_xml(name), **{key: _as_xml(text) for key, text in texts.items()}, **counts)
    for (bird, other), both in sorted(pairs.items()):
        either = groups[bird].total() + groups[other].total() - both
        graph.add_edge(_as_xml(bird), _as_xml(other), weight=both / either, together=both)
    with results.writing(path) as file:
        networkx.write_graphml(graph, file)
    line = in_r(f'network <- igraph::read_graph({r_text(path)}, format = "graphml")')
    return f"Wrote {len(groups)} birds and {len(pairs)} associations to {path}\n{line}"
