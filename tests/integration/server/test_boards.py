import pytest

from ringless_server.fleet.credentials import add_station
from ringless_server.ingest.storing import store_heartbeat
from ringless_server.modalities.boards import input_size, largest_size
from scaffold import a_heartbeat

PI_5, PI_4, ZERO = "Raspberry Pi 5 Model B Rev 1.0", "Raspberry Pi 4 Model B Rev 1.4", "Raspberry Pi Zero 2 W Rev 1.0"


@pytest.mark.parametrize(
    ("boards", "size"),
    [([], 336), (["x86_64"], 336), ([PI_5], 336), ([PI_5, PI_4], 252), ([PI_4, ZERO], 168), ([PI_5, None], 168)],
)
def test_the_slowest_board_of_a_group_sets_the_size(boards, size, study):
    for number, board in enumerate(boards):
        add_station(study, f"oak{number}", group="wood")
        store_heartbeat(study, f"oak{number}", a_heartbeat(versions={"board": board} if board else {}))
    add_station(study, "elm", group="hedge")
    assert (largest_size(study, "wood"), largest_size(study, "")) == (size, 168)


def test_only_a_crop_with_the_detail_gets_a_large_input():
    assert [input_size(side, 336) for side in (60, 200, 260, 900)] == [224, 224, 252, 336]
    assert input_size(900, 168) == 168
