"""Which bundles were deployed, and which were then taken back, by a person or by a station's trial."""

from sqlalchemy import select

from ringless_server.db.schema import deployments
from ringless_server.study.folder import Study


def taken_back(study: Study) -> dict[str, str]:
    """Bundles whose latest deployment was withdrawn, and why."""
    with study.store.connect() as connection:
        latest = {row.bundle: row for row in connection.execute(select(deployments).order_by(deployments.c.number))}
    return {name: row.why or "it was rolled back" for name, row in latest.items() if row.withdrawn}


def ever_deployed(study: Study) -> set[str]:
    with study.store.connect() as connection:
        return set(connection.scalars(select(deployments.c.bundle)))
