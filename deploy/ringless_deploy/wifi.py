"""NetworkManager's profiles for the study's Wi-Fi, and for the station's own while it is set up with a phone.

`python -m ringless_deploy.wifi open` and `close` run as root around the set-up page.
"""

import sys
from pathlib import Path

from ringless_deploy.programs import run
from ringless_shared.io import durable
from ringless_shared.settings import files as settings
from ringless_shared.settings.phone_access import PAGE_ADDRESS, PAGE_REQUEST, network_name, page_password
from ringless_shared.settings.station import SETTINGS_ON_A_STATION, StationSettings, WifiSettings

PROFILES = Path("/run/NetworkManager/system-connections")

_RADIO_WAS_OFF = Path("/run/ringless-radio-was-off")
_HOTSPOT = "ringless-phone"
_LONGEST_PASSPHRASE = 63


def _write_profile(folder: Path, name: str, options: dict[str, str]) -> Path:
    words = [word for option in options.items() for word in option]
    profile = run("nmcli", "--offline", "connection", "add", "type", "wifi", "con-name", name, *words)
    durable.write(file := folder / f"{name}.nmconnection", profile.encode(), mode=0o600)
    return file


def write_client_profiles(wifi: WifiSettings, folder: Path) -> None:
    """They never stop trying, since the access point may be off for weeks. Power saving makes a Pi lose it."""
    options = {"wifi.ssid": wifi.name, "wifi.powersave": "2", "wifi.hidden": "yes"}
    options |= {"connection.autoconnect-retries": "0", "connection.auth-retries": "0"}
    if wifi.password is None:
        _write_profile(folder, "ringless", options)
        return
    # NetworkManager uses a profile only on an access point of its kind. WPA2 is preferred, as every Pi manages it.
    wpa2 = {"wifi-sec.key-mgmt": "wpa-psk", "wifi-sec.psk": wifi.password, "connection.autoconnect-priority": "1"}
    _write_profile(folder, "ringless", options | wpa2)
    if len(wifi.password) <= _LONGEST_PASSPHRASE:  # 64 hex digits are a WPA2 key, which WPA3 cannot use.
        _write_profile(folder, "ringless-wpa3", options | {"wifi-sec.key-mgmt": "sae", "wifi-sec.psk": wifi.password})


def write_hotspot_profile(station: StationSettings, folder: Path) -> Path:
    """WPA2 without protected management frames on channel 6, which every Pi's radio and every country allows."""
    options = {
        "connection.autoconnect": "no",
        "wifi.ssid": network_name(station),
        "wifi.mode": "ap",
        "wifi.band": "bg",
        "wifi.channel": "6",
        "wifi-sec.key-mgmt": "wpa-psk",
        "wifi-sec.proto": "rsn",
        "wifi-sec.pairwise": "ccmp",
        "wifi-sec.group": "ccmp",
        "wifi-sec.pmf": "disable",
        "wifi-sec.psk": page_password(station),
        "ipv4.method": "shared",
        "ipv4.addresses": f"{PAGE_ADDRESS}/24",
        "ipv6.method": "disabled",
    }
    return _write_profile(folder, _HOTSPOT, options)


def switch_on_radio(country: str | None) -> None:
    """Raspberry Pi OS keeps it off until there is a country. With none, it keeps to what all countries allow."""
    run("modprobe", "cfg80211")
    if country:
        run("iw", "reg", "set", country)
    run("rfkill", "unblock", "wifi")


def open_hotspot() -> None:
    station = settings.load(StationSettings, SETTINGS_ON_A_STATION)
    if "blocked" in run("rfkill", "--noheadings", "--output", "SOFT", "list", "wifi").split():
        _RADIO_WAS_OFF.touch()
    switch_on_radio(station.wifi.country if station.wifi else None)
    run("nmcli", "radio", "wifi", "on")
    run("nmcli", "connection", "load", write_hotspot_profile(station, PROFILES))
    # A radio that has just been switched on takes some seconds to become available.
    run("sh", "-c", f"for _ in 1 2 3 4 5 6; do nmcli --wait 20 connection up {_HOTSPOT} && exit; sleep 3; done; exit 1")


def close_hotspot() -> None:
    """NetworkManager then goes back to the study's Wi-Fi by itself. A radio that was off goes off again."""
    PAGE_REQUEST.unlink(missing_ok=True)
    run("nmcli", "connection", "delete", _HOTSPOT, fine=(0, 10))  # 10 means that it was never there.
    if _RADIO_WAS_OFF.exists():
        run("rfkill", "block", "wifi")
        _RADIO_WAS_OFF.unlink()


if __name__ == "__main__":
    {"open": open_hotspot, "close": close_hotspot}[sys.argv[1]]()
