"""A study's secrets: the key that signs bundles, and the broker's certificate."""

import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ringless_shared import durable

_PEM = serialization.Encoding.PEM


def own_addresses() -> list[str]:
    import psutil

    found = [one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET]
    reachable = [
        address for address in found if not (ip_address(address).is_loopback or ip_address(address).is_link_local)
    ]
    name = socket.gethostname().split(".")[0]
    return [*reachable, *[f"{name}.local"] * (name != "localhost")]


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
        return (self._folder / "authority.crt").read_text()

    @property
    def server_password(self) -> str:
        return (self._folder / "server.password").read_text()

    @property
    def fingerprint(self) -> str:
        """Of the server's certificate, as browsers show it."""
        return x509.load_pem_x509_certificate(self.certificate.read_bytes()).fingerprint(hashes.SHA256()).hex()

    def create(self, addresses: Sequence[str]) -> None:
        """Stations accept the certificate at any address. Other programs do so at these."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # The authority signs once and its key is not kept, so nobody can make a second server.
        authority, broker = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        files = {
            "signing.key": Ed25519PrivateKey.generate().private_bytes_raw(),
            "server.password": secrets.token_urlsafe(24).encode(),
            "authority.crt": _certify(authority, authority, []),
            self.certificate.name: _certify(broker, authority, addresses),
            self.certificate_key.name: broker.private_bytes(
                _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            ),
        }
        for name, content in files.items():
            durable.write(self._folder / name, content, mode=0o600)


def _general_name(address: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(address))
    return x509.DNSName(address)


def _certify(key: ec.EllipticCurvePrivateKey, authority: ec.EllipticCurvePrivateKey, addresses: Sequence[str]) -> bytes:
    is_authority = key is authority
    names = dict.fromkeys(["localhost", "127.0.0.1", *filter(str.isascii, addresses)])
    usage = dict.fromkeys(
        ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement", "encipher_only"), False
    )
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=Ringless study" if is_authority else "CN=Ringless broker"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=Ringless study"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # A Pi with no clock battery may wake in any year.
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(
            x509.KeyUsage(
                digital_signature=True, key_cert_sign=is_authority, crl_sign=False, decipher_only=False, **usage
            ),
            critical=True,
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .sign(authority, hashes.SHA256())
        .public_bytes(_PEM)
    )
