"""Putting every station's orders, and the bundles that they name, on a USB stick."""

import shutil
from pathlib import Path

from ringless_server.fleet.deployments import due_to, history
from ringless_server.fleet.orders import bundle_order, other_orders, reads_samples, serial_for
from ringless_server.fleet.roster import stations_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.protocol import bundle, stick


def _put_bundle(study: Study, name: str, target: Path) -> None:
    for file in bundle.verify(study.bundles / name, study.keys.public).files:
        durable.write(target / file, (study.bundles / name / file).read_bytes())
    bundle.write_offer(target, bundle.read_offer(study.bundles / name))


def put_orders(study: Study, root: Path) -> list[str]:
    """Returns the bundles' names."""
    if not root.is_dir():
        raise RinglessError(f"{root} is not a folder")
    ours = stick.study_folder(root, study.keys.public).name
    orders, bundles = (inside(root, Path(ours, part)) for part in (stick.ORDERS, stick.BUNDLES))
    for folder in (orders, bundles):
        shutil.rmtree(folder, ignore_errors=True)
    with study.store.connect() as connection:
        deployments = history(connection)
        stations = [station for station in stations_of(connection) if not station.revoked]
    names = set()
    for station in stations:
        own = other_orders(study, station)
        if deployment := due_to(deployments, station, by_stick=True):
            serial = serial_for(study, station, deployment)
            folder = study.bundles / deployment.bundle
            own["bundle"] = bundle_order(study, station.name, serial, folder, reads_samples(station))
            names.add(deployment.bundle)
        for kind, order in own.items():
            durable.write(orders / f"{station.name}.{kind}", order)
    for name in names:
        _put_bundle(study, name, bundles / name)
    return sorted(names)
