import time
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from ringless_device.journal import Journal
from ringless_device.reader import Lines
from ringless_device.simulated.reader import SimulatedReader
from ringless_server.demo.processes import running
from ringless_server.stations import add_station
from scaffold import OTHER_TAG, TAG, wait_for

STREAM = b"011016BA90\r\xff\xfe\r0000000000\r999_000000001008\r\n" + b"x" * 100 + b"0620000514\r0620000514\r0110"


@given(st.lists(st.integers(0, len(STREAM))))
def test_tags_do_not_depend_on_how_the_bytes_are_cut(cuts):
    lines, edges = Lines(), [0, *sorted(cuts), len(STREAM)]
    tags = [tag for start, end in pairwise(edges) for tag in lines.feed(STREAM[start:end])]
    assert tags == [TAG, "999000000001008", OTHER_TAG]


def test_the_daemon_records_every_read_and_outlives_unplugging(study, tmp_path):
    settings, journal = add_station(study, "oak"), Journal(tmp_path / "card")
    settings.write_text(settings.read_text().replace("/dev/serial/by-id/*", f"{tmp_path}/usb-*"))
    with running("ringless_device", "reader", "--settings", settings, "--data", journal.folder, log=tmp_path / "log"):
        for total, name in ((50, "usb-0"), (100, "usb-1")):
            reader = SimulatedReader(tmp_path / name)
            wait_for(lambda name=name: journal.note("reader") == str(tmp_path / name))
            for _ in range(50):
                reader.send(TAG)
            wait_for(lambda total=total: journal.counts().get("read") == total)
            reader.unplug()
    read = journal.last_read()
    assert read.tag == TAG
    assert abs(read.stamp.utc - time.time()) < 300
