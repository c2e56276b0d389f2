"""What a station and the server leave for each other on a USB stick.

ringless-STUDY/STATION/station.json      who it is and how it is
                       records-*.jsonl   a file for each time that the stick was plugged in
                       pictures/ …       as on the card
                       answers.jsonl     the server's receipts, signed
ringless-STUDY/orders.d/STATION.KIND     the server's orders, signed
ringless-STUDY/bundles.d/NAME/           the files of the bundles that they name
"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ringless_shared.frozen import Frozen
from ringless_shared.protocol.messages import AnyHeartbeat
from ringless_shared.records import STATION_NAME, Id

STATION, ANSWERS = "station.json", "answers.jsonl"
ORDERS, BUNDLES = "orders.d", "bundles.d"
RECORDS = "records-*.jsonl"


class Visited(Frozen):
    format: Literal[1, 2, 3] = 3
    name: str = Field(pattern=f"^{STATION_NAME.pattern}$")
    public_key: str
    utc: float
    heartbeat: AnyHeartbeat


class Answer(Frozen):
    """Records and files that the server has on its disk, and recordings that it wants."""

    station: str
    records: list[Id] = []
    files: list[Id] = []
    wanted: list[Id] = []


def study_folder(stick: Path, public_key: str) -> Path:
    return stick / f"ringless-{public_key[:8]}"
