"""How a phone reaches a station's set-up page. The server prints this on the label, and the station offers it."""

import base64
import hmac
from pathlib import Path

from ringless_shared.settings.station import StationSettings

PAGE_ADDRESS, PAGE_PORT = "10.42.0.1", 8080
PAGE_REQUEST = Path("/run/ringless/sync/page")
"""The button creates this file, and systemd then opens the Wi-Fi and the page."""

_LONGEST_NETWORK_NAME = 32


def network_name(station: StationSettings) -> str:
    return f"Ringless {station.name}"[:_LONGEST_NETWORK_NAME]


def page_password(station: StationSettings) -> str:
    """80 bits, derived from the broker's password, which cannot be worked out from it."""
    return (
        base64.b32encode(hmac.digest(station.broker.password.encode(), b"set-up page", "sha256")[:10]).decode().lower()
    )
