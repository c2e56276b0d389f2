"""A study's secrets: the key that signs bundles, and the broker's certificate."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ringless_shared.io import durable

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Keys:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.certificate, self.certificate_key = folder / "broker.crt", folder / "broker.key"

    @property
    def signing(self) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes((self._folder / "signing.key").read_bytes())

    @property
    def public(self) -> str:
        return self.signing.public_key().public_bytes_raw().hex()

    @property
    def authority(self) -> str:
        return (self._folder / "authority.crt").read_text()

    @property
    def server_password(self) -> str:
        return (self._folder / "server.password").read_text()

    def create(self, addresses: Sequence[str]) -> None:
        from ringless_server.study.certificates import make_certificates

        self._folder.mkdir(mode=0o700, exist_ok=True)
        files = dict(
            zip(
                ("authority.crt", self.certificate.name, self.certificate_key.name),
                make_certificates(addresses),
                strict=True,
            )
        )
        files["signing.key"] = secrets.token_bytes(32)  # Any 32 bytes are an Ed25519 key.
        files["server.password"] = secrets.token_urlsafe(24).encode()
        for name, content in files.items():
            durable.write(self._folder / name, content, mode=0o600)
