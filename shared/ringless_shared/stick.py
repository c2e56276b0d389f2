"""What a station and the server leave for each other on a USB stick.

ringless-STUDY/STATION/station.json      who it is and how it is
                       records-*.jsonl   a file for each time that the stick was plugged in
                       pictures/ …       as on the card
                       answers.jsonl     the server's receipts, signed
ringless-STUDY/bundle.d/                 the deployed bundle, and `delivery.json`, signed
"""

from pathlib import Path
from typing import Literal, TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.messages import STATION_NAME, Heartbeat
from ringless_shared.records import Id, Name

STATION, ANSWERS, DELIVERY, BUNDLE = "station.json", "answers.jsonl", "delivery.json", "bundle.d"
RECORDS = "records-*.jsonl"
Signed = TypeVar("Signed", bound=Frozen)


class Visited(Frozen):
    format: Literal[1] = 1
    name: str = Field(pattern=f"^{STATION_NAME.pattern}$")
    public_key: str
    utc: float
    heartbeat: Heartbeat


class Answer(Frozen):
    """Records and files that the server has on its disk, and recordings that it wants."""

    station: str
    records: list[Id] = []
    files: list[Id] = []
    wanted: list[Id] = []


class Delivery(Frozen):
    """`utc` lets a station pass over a stick that is older than the last."""

    bundle: Name
    utc: float


def study_folder(stick: Path, public_key: str) -> Path:
    return stick / f"ringless-{public_key[:8]}"


def sign(message: Frozen, key: Ed25519PrivateKey) -> bytes:
    """One line."""
    text = message.model_dump_json().encode()
    return key.sign(text).hex().encode() + b" " + text + b"\n"


def read_signed(kind: type[Signed], line: bytes, public_key: str) -> Signed:
    signature, _, text = line.strip().partition(b" ")
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature.decode()), text)
        return kind.model_validate_json(text)
    except (InvalidSignature, ValueError):
        raise RinglessError("a file on the stick is damaged, or was not signed by this study") from None
