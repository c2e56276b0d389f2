import os
import select
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringless_device.daemons import health
from ringless_device.daemons.misreads import Misreads
from ringless_device.daemons.reader import Reader, wait_for_any
from ringless_device.daemons.wake_signal import WakeSignal
from ringless_device.hardware.clock import SystemClock
from ringless_device.hardware.reader_protocols import protocol_for
from ringless_device.simulated.reader import SimulatedReader, SocketReader
from ringless_device.storage.journal import Journal
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from ringless_shared.settings.station import ReaderSettings
from scaffold import OTHER_TAG, TAG, a_picture, a_read, send, wait_for

ISO = "999000000001008"
STREAMS = [
    (
        {},
        b"011016BA90\r\xff\xfe\r0000000000\r999_000000001008\r\n999_00\r0000001008\r"
        + b"x" * 300
        + b"0620000514\r0620000514\r0110",
        [TAG, ISO, OTHER_TAG],
    ),
    (
        {"model": "RDM6300"},
        b"\x02011016BA902D\x03\x02011016BA912D\x03\x020620\xff\x02062000051437\x03\x02000000000000\x03\x020110",
        [TAG, OTHER_TAG],
    ),
    (
        {"model": "rfidrw-e"},
        b"OK\r?1\r011016BA90\rOK\rOK\r?1\rOK\r999_000000001008\rOK\r06200\xff0514\rOK\r",
        [TAG, TAG, TAG, ISO, ISO],
    ),
    (
        {"model": "pattern", "pattern": r"LA (?P<tag>\d{3} \d{12})"},
        b"ready\r\nLA 999 000000001008\r\nLA 999 00000000100\r\nxLA 999 000000001008\r\n",
        [ISO],
    ),
]


@pytest.mark.parametrize(("settings", "stream", "expected"), STREAMS)
@given(cuts=st.lists(st.integers(0, 400)))
def test_noise_gives_no_tag_however_the_bytes_are_cut(settings, stream, expected, cuts):
    protocol, edges = protocol_for(ReaderSettings(**settings)), [0, *sorted(cuts), 400]
    assert [tag for start, end in pairwise(edges) for tag in protocol.feed(stream[start:end], 0)] == expected


def test_halves_of_two_lines_do_not_join():
    protocol = protocol_for(ReaderSettings())
    protocol.feed(b"01101", 0)
    protocol.pause()
    assert protocol.feed(b"00514\r011016BA90\r", 1) == [TAG]


def test_an_ok_after_a_silence_may_be_another_bird():
    protocol = protocol_for(ReaderSettings(model="rfidrw-e"))
    assert [protocol.feed(line, now) for now, line in [(0, b"011016BA90\r"), (5, b"OK\r")]] == [[TAG], []]


@pytest.mark.parametrize(
    ("heard", "recorded"),
    [
        ([TAG, TAG, "011016BA91", TAG], [TAG] * 3),
        (["011816BA90", TAG, TAG], [TAG] * 2),
        ([ISO, ISO, "0000001008"], [ISO] * 2),
        ([TAG, TAG, "011016BA91", "011016BA91"], [TAG, TAG, "011016BA91", "011016BA91"]),
        ([TAG, TAG, OTHER_TAG], [TAG, TAG, OTHER_TAG]),
    ],
)
def test_a_changed_digit_is_caught_and_a_lone_read_or_a_sibling_tag_is_not(heard, recorded):
    sieve = Misreads()
    reads = [read for turn, tag in enumerate(heard) for read in sieve.sift([a_read(turn / 3, tag)], turn / 3)]
    assert [read.tag for read in reads + sieve.sift([], 9)] == recorded


def test_an_rfidrw_e_is_set_up_and_asked_whether_its_tag_has_stayed(tmp_path):
    wire, device = os.openpty()
    reader, reads, asked = (
        Reader(ReaderSettings(model="rfidrw-e", port=os.ttyname(device)), SystemClock(tmp_path)),
        [],
        b"",
    )
    answers = [b"OK\r?1\r011016BA90\r", b"OK\r", b"OK\r", b"?1\r", b"?1\r"]
    while answers:
        reads += reader.reads()
        wait_for_any([reader])
        if select.select([wire], [], [], 0)[0] and (asked := asked + os.read(wire, 99)).endswith(b"LTG\r"):
            os.write(wire, answers.pop(0))
    assert asked.startswith(b"SD0\rLTG\r")
    assert [read.tag for read in reads] == [TAG] * 3


def test_the_simulated_reader_for_windows_is_heard_through_a_socket(tmp_path):
    logger = SocketReader()
    reader = Reader(ReaderSettings(port=logger.port), SystemClock(tmp_path))
    assert (reader.reads(), reader.fault) == ([], None)
    for _ in range(2):
        logger.send(ISO)
    assert [read.tag for read in wait_for(lambda: wait_for_any([reader]) or reader.reads())] == [ISO, ISO]
    logger.unplug()
    assert "disconnected" in wait_for(lambda: reader.reads() or reader.fault)


def test_the_daemon_records_each_reader_and_outlives_unplugging(study, tmp_path):
    readers = [
        {"name": "perch", "port": f"{tmp_path}/usb-*", "in_view": True},
        {"name": "door", "port": f"{tmp_path}/door", "in_view": False},
    ]
    settings, journal = add_station(study, "oak", reader=readers), Journal(tmp_path / "card")
    door, signal = SimulatedReader(tmp_path / "door"), WakeSignal(journal.folder)
    assert not signal.wait(0)
    with running("ringless_device", "reader", "--settings", settings, "--data", journal.folder, log=tmp_path / "log"):
        for total, name in ((51, "usb-0"), (102, "usb-1")):
            wait_for(lambda: "0 serial ports match" in (health.parts(journal).get("reader") or ""))
            reader = SimulatedReader(tmp_path / name)
            wait_for(lambda name=name: name in (journal.note("reader") or ""))
            assert health.parts(journal)["reader"] is None
            for _ in range(50):
                reader.send(TAG)
            door.send(OTHER_TAG)
            wait_for(lambda total=total: journal.counts().get("read") == total)
            reader.write(b"06200")
            reader.unplug()
    assert signal.wait(0)
    read = journal.last_read()
    assert (read.tag, read.reader) == (TAG, "perch")
    assert abs(read.stamp.utc - time.time()) < 300


def test_a_reader_that_the_camera_cannot_see_neither_gives_nor_spoils_a_label(study):
    def aside(seconds, tag):
        return a_read(seconds, tag).model_copy(update={"in_view": False})

    near, far = a_picture(10, b"a"), a_picture(20, b"b")
    reads = [a_read(9.9), a_read(10.2), aside(10.1, OTHER_TAG), a_read(19.9), aside(20.2, TAG)]
    send(study, "oak", [near, far, *reads], [(near, b"a"), (far, b"b")])
    assert [picture.id for picture in labelled_pictures(study, time.time())[0]] == [near.id]
