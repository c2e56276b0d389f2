"""Messages that only the study's server can have written."""

from contextlib import suppress

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen


def sign(message: Frozen, key: Ed25519PrivateKey) -> bytes:
    """One line."""
    text = message.model_dump_json().encode()
    return key.sign(text).hex().encode() + b" " + text + b"\n"


def is_signed(text: bytes, signature: str, public_key: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature), text)
    except (InvalidSignature, ValueError):
        return False
    return True


def read_signed[Signed: Frozen](kind: type[Signed], line: bytes, public_key: str) -> Signed:
    signature, _, text = line.strip().partition(b" ")
    with suppress(ValueError):
        if is_signed(text, signature.decode(), public_key):
            return kind.model_validate_json(text)
    raise RinglessError("it is damaged, or was not signed by this study")
