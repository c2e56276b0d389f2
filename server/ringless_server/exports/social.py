"""Who was with whom: asnipe's group-by-individual matrix, and the network as GraphML."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import combinations
from pathlib import Path
from typing import Any

from ringless_server.evidence.day import SOURCES
from ringless_server.evidence.visits import flocks
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.export_table import ExportTable
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.tables import write_table

NOBODY = "no bird has been named in the days and by the sources that were chosen"


def _groups(choice: ExportFilter) -> Iterator[dict[str, Any]]:
    """`birds` has, for each, the best source that put it there, and the bundle if that was a model."""
    for day in choice.days():
        for flock in flocks(choice.visits_in(day), choice.study.settings.flock_gap):
            birds = {
                choice.names(one.who.name): (
                    one.who.source,
                    one.said["bundle"] if one.said and one.who.source == "model" else None,
                )
                for one in sorted(flock, key=lambda one: -SOURCES.index(one.who.source))
            }
            yield {
                "station": day.station,
                "start": flock[0].start,
                "end": max(one.end for one in flock),
                "birds": birds,
            }


def export_gbi(choice: ExportFilter, path: Path) -> str:
    """The matrix holds nothing but 0 and 1, so what is known of each row goes in a file beside it."""
    beside, birds = path.with_name(f"{path.stem}-groups.csv"), set[str]()
    with tempfile.TemporaryFile("w+") as spool:
        for group in _groups(choice):
            birds.update(group["birds"])
            print(json.dumps(group), file=spool)
        if not birds:
            raise RinglessError(NOBODY)

        def groups() -> Iterator[Any]:
            spool.seek(0)
            return map(json.loads, spool)

        def about(number: int, group: Any) -> tuple[Any, ...]:
            sources, bundles = zip(*group["birds"].values(), strict=True)
            counts = (sources.count(one) for one in SOURCES)
            return (
                number,
                group["station"],
                group["start"],
                group["end"],
                *counts,
                " ".join(sorted(set(filter(None, bundles)))),
                choice.study.settings.flock_gap,
            )

        names = sorted(birds)
        count = write_table(path, names, ([int(name in group["birds"]) for name in names] for group in groups()))
        columns = {"group": int, "station": str, "start": datetime, "end": datetime} | {
            f"by_{one}": int for one in SOURCES
        }
        ExportTable(
            columns | {"bundles": str, "gap": float}, (about(*one) for one in enumerate(groups(), 1)), choice.study.zone
        ).to_csv(beside)
    return f"Wrote {count} groups by {len(names)} birds to {path}, and each group's place and time to {beside}"


def export_network(choice: ExportFilter, path: Path) -> str:
    """An edge's weight is the simple ratio index: of the groups that held either bird, the share that held both."""
    import networkx

    seen, bundles, pairs = defaultdict[str, Counter[str]](Counter), defaultdict(set), Counter[tuple[str, str]]()
    for group in _groups(choice):
        pairs.update(combinations(sorted(group["birds"]), 2))
        for name, (source, bundle) in group["birds"].items():
            seen[name][source] += 1
            bundles[name].add(bundle)
    if not seen:
        raise RinglessError(NOBODY)

    def as_xml(text: str) -> str:
        return "".join(one for one in text if one.isprintable())

    graph = networkx.Graph(gap=float(choice.study.settings.flock_gap))
    for name, own in sorted(seen.items()):
        facts = {what: as_xml(choice.about(name, what) or "") for what in ("ring", "sex", "species")}
        counts = {"groups": own.total()} | {f"by_{one}": own[one] for one in SOURCES}
        graph.add_node(
            as_xml(name),
            name=as_xml(name),
            bundles=as_xml(" ".join(sorted(filter(None, bundles[name])))),
            **facts,
            **counts,
        )
    for (one, other), both in sorted(pairs.items()):
        graph.add_edge(
            as_xml(one), as_xml(other), weight=both / (seen[one].total() + seen[other].total() - both), together=both
        )
    with durable.drafting(path) as file:
        networkx.write_graphml(graph, file)
    return f"Wrote {len(seen)} birds and {len(pairs)} associations to {path}"
