"""The study's certificate authority, and the one server that it vouches for."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


def own_addresses() -> list[str]:
    found = [
        entry.address for card in psutil.net_if_addrs().values() for entry in card if entry.family == socket.AF_INET
    ]
    reachable = [
        address for address in found if not (ip_address(address).is_loopback or ip_address(address).is_link_local)
    ]
    name = socket.gethostname().split(".")[0]
    return reachable if name == "localhost" else [*reachable, f"{name}.local"]


def make_certificates(addresses: Sequence[str]) -> tuple[bytes, bytes, bytes]:
    """The authority's certificate, the server's, and the server's key.

    The authority signs once and its key is not kept, so nobody can make a second server. Stations accept the server
    at any address, and other programs at these and this machine's own.
    """
    authority, server = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    key = server.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return _certify(authority, authority, []), _certify(server, authority, [*addresses, *own_addresses()]), key


def fingerprint(certificate: bytes) -> str:
    """As browsers show it."""
    return x509.load_pem_x509_certificate(certificate).fingerprint(hashes.SHA256()).hex()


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
