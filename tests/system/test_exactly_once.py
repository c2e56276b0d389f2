import random
from contextlib import ExitStack, suppress

from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from scaffold import a_picture, a_read, rows, wait_for


def test_every_picture_arrives_once_though_station_broker_and_server_are_killed_in_mid_transfer(study, tmp_path):
    settings, journal = add_station(study, "oak"), Journal(tmp_path / "card")
    commands = {
        "station": ["ringless_device", "sync", "--settings", settings, "--data", journal.folder],
        "broker": ["ringless_server", "broker", "--study", study.folder],
        "server": ["ringless_server", "serve", "--no-broker", "--study", study.folder],
    }
    sent = {}

    def collect():
        for size in (20_000_000, 300_000, 1, 300_000):
            content = random.Random(len(sent)).randbytes(size)
            picture = a_picture(len(sent), content)
            journal.add(a_read(len(sent)))
            journal.add_picture(picture, content)
            sent[picture.id] = content
        return list(sent)[-4]

    def partly_here(key):
        with suppress(FileNotFoundError):
            return (study.media / ".incoming" / key).stat().st_size > 1_000_000

    with ExitStack() as stack:

        def start(name):
            return stack.enter_context(running(*commands[name], log=tmp_path / f"{name}.log"))

        processes = {name: start(name) for name in commands}
        for victims in (["station"], ["broker"], ["server"], list(commands)):
            large = collect()
            wait_for(lambda large=large: partly_here(large))
            for name in victims:
                processes[name].kill()
                processes[name].wait()
            assert partly_here(large), "the kill came too late to interrupt anything"
            assert large in [picture.id for picture in journal.unsent_files(99)]
            processes |= {name: start(name) for name in victims}
        wait_for(lambda: journal.backlog()[0] == 0)

    pictures = rows(study, schema.pictures)
    assert sorted(row.id for row in pictures) == sorted(sent)
    assert all(row.arrived and (study.media / row.path).read_bytes() == sent[row.id] for row in pictures)
    assert sum(path.is_file() for path in study.media.rglob("*")) == len(sent)
    assert len(rows(study, schema.reads)) == len(sent)
    assert journal.counts()["delivered"] == len(sent)
