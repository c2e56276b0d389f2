"""The label for a station's box, whose QR codes join its Wi-Fi and open its set-up page."""

from pathlib import Path

import segno
from segno.helpers import make_wifi_data

from ringless_server.html_templates import templates
from ringless_shared.io import durable
from ringless_shared.settings import files as settings
from ringless_shared.settings.phone_access import PAGE_ADDRESS, PAGE_PORT, network_name, page_password
from ringless_shared.settings.station import StationSettings


def _qr_code(text: str) -> str:
    """With enough error correction to survive some dirt."""
    return segno.make_qr(text, error="q").png_data_uri(scale=8)


def write_label(settings_file: Path) -> Path:
    """A page to print, beside the station's settings."""
    station = settings.load(StationSettings, settings_file)
    network, password, address = network_name(station), page_password(station), f"{PAGE_ADDRESS}:{PAGE_PORT}"
    page = templates.get_template("label.html").render(
        name=station.name,
        network=network,
        password=password,
        address=address,
        join=_qr_code(make_wifi_data(network, password, "WPA")),
        open=_qr_code(f"http://{address}/#{password}"),
    )
    durable.write(label := settings_file.with_suffix(".html"), page.encode(), mode=0o600)
    return label
