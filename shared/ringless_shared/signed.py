"""Messages that only the study's server can have written."""

from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen

Signed = TypeVar("Signed", bound=Frozen)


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
        raise RinglessError("it is damaged, or was not signed by this study") from None
