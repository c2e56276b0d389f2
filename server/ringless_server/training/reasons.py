"""`retrain --if-needed`: the reasons, if any, for a new bundle."""

from collections import Counter

from sqlalchemy import func, select

from ringless_server.datasets.sight import LEAST_PER_BIRD
from ringless_server.datasets.voice import LEAST_CALLS, candidates
from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evaluation.drift import drift
from ringless_server.evidence.names import Names
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet.deployments import deployed
from ringless_server.fleet.roster import belongs, places_of
from ringless_server.registry.bundles import known_by_sight, known_by_voice
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.records import DUET


def reasons_to_retrain(study: Study, group: str) -> list[str]:
    if (name := deployed(study, group)) is None:
        return ["No bundle is deployed."]
    mark_all_visits(study)
    provenance, places = read_provenance(study.bundles / name), places_of(study, group)
    pictures, labels = schema.pictures, schema.labels
    with study.store.connect() as connection:
        names = Names(connection)
        # Without a sight model there are no visits, so tags must speak for themselves.
        who = labels.c.individual if provenance.sight else func.coalesce(labels.c.individual, pictures.c.tag)
        columns = who, labels.c.individual.is_(None), pictures.c.station, pictures.c.day
        query = select(*columns, func.count()).select_from(pictures.outerjoin(labels)).where(who.is_not(None))
        pictured = Counter[str]()
        for recorded, by_tag, station, day, count, *_ in connection.execute(query.group_by(*columns)):
            shown = names.identify(recorded, "tag" if by_tag else "person", day or UNDATED, station or NOWHERE)
            if shown.is_named and belongs(places, station):
                pictured[shown.bird] += count
    heard = Counter(
        call.individual for call in candidates(study, float("inf"), group) if call.individual and call.kind != DUET
    )
    reasons = drift(study, name, group)
    for counts, known, least, things in (
        (pictured, known_by_sight(study.bundles / name), LEAST_PER_BIRD, "pictures"),
        (heard, known_by_voice(study.bundles / name), LEAST_CALLS, "calls"),
    ):
        if new := {bird for bird, count in counts.items() if count >= least} - set(map(names, known)):
            reasons.append(f"{len(new)} birds that it does not know have labelled {things}, such as {min(new)}.")
    return reasons
