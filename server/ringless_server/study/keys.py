"""A study's secrets: the key that signs bundles, and the broker's certificate."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ringless_server.study.certificates import make_certificates
from ringless_shared.io import durable


class Keys:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.certificate, self.certificate_key = folder / "broker.crt", folder / "broker.key"

    @property
    def signing(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes((self._folder / "signing.key").read_bytes())

    @property
    def public(self) -> str:
        return self.signing.public_key().public_bytes_raw().hex()

    @property
    def authority(self) -> str:
        return (self._folder / "authority.crt").read_text(encoding="ascii")

    @property
    def server_password(self) -> str:
        return (self._folder / "server.password").read_text(encoding="ascii")

    def create(self, addresses: Sequence[str]) -> None:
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
