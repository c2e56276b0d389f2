import hashlib
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringless_shared.errors import RinglessError
from ringless_shared.protocol.transfer import CHUNK_BYTES, WINDOW_BYTES, Chunk, Sender, receive

KEY = "a" * 32


def _file(folder, size, seed=0):
    content = random.Random(seed).randbytes(size)
    (folder / "source").write_bytes(content)
    return content, (folder / "part", folder / "target", size, hashlib.sha256(content).hexdigest())


@given(st.integers(1, 12 * CHUNK_BYTES), st.integers())
def test_a_file_survives_loss_repeats_reordering_and_restarts(size, seed):
    luck = random.Random(seed)

    def mangle(messages):
        arrived = [message for message in messages for _ in range(luck.choice([0, 1, 1, 1, 1, 2]))]
        return luck.sample(arrived, len(arrived)) if luck.random() < 0.3 else arrived

    with tempfile.TemporaryDirectory() as name:
        folder, sender = Path(name), Sender()
        content, expected = _file(folder, size, seed)
        for turn in range(500):
            sender = Sender() if luck.random() < 0.1 else sender
            sender.add(KEY, folder / "source", size)
            answers = [receive(Chunk.unpack(chunk.pack()), *expected) for chunk in mangle(list(sender.due(turn * 30)))]
            if any([sender.held(KEY, held, turn * 30) for held in mangle(answers)]):  # noqa: C419 (hear them all)
                break
            assert not (folder / "target").exists() or (folder / "target").read_bytes() == content
        else:
            pytest.fail("the sender never got its receipt")
        assert (folder / "target").read_bytes() == content


def test_a_restarted_sender_resumes_where_the_receiver_is(tmp_path):
    size = 40 * CHUNK_BYTES
    content, expected = _file(tmp_path, size)
    receive(Chunk(KEY, 0, content[: 35 * CHUNK_BYTES]), *expected)
    sender, sent = Sender(), 0
    sender.add(KEY, tmp_path / "source", size)
    while sender:
        for chunk in list(sender.due(0)):
            sent += len(chunk.data)
            sender.held(KEY, receive(chunk, *expected), 0)
    assert sent == WINDOW_BYTES + 5 * CHUNK_BYTES


def test_a_damaged_chunk_is_noticed():
    packed = bytearray(Chunk(KEY, 0, b"bird").pack())
    packed[-1] ^= 1
    with pytest.raises(RinglessError, match="damaged"):
        Chunk.unpack(bytes(packed))


def test_a_partial_file_spoilt_by_a_power_cut_starts_again(tmp_path):
    content, expected = _file(tmp_path, 100)
    (tmp_path / "part").write_bytes(bytes(50))
    assert receive(Chunk(KEY, 50, content[50:]), *expected) == 0
    assert not (tmp_path / "target").exists()
    assert receive(Chunk(KEY, 0, content), *expected) == 100
