import pytest

from ringless_deploy import wifi
from ringless_server.fleet.credentials import add_station


@pytest.mark.parametrize(("radio", "switched_off"), [("blocked", True), ("unblocked", False)])
def test_closing_the_phones_wifi_leaves_the_radio_as_it_was(radio, switched_off, study, tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(wifi, "run", lambda *words, **_: commands.append(words) or f"{radio}\n")
    monkeypatch.setattr(wifi, "SETTINGS_ON_A_STATION", add_station(study, "oak"))
    for name in ("PROFILES", "PAGE_REQUEST", "_RADIO_WAS_OFF"):
        monkeypatch.setattr(wifi, name, tmp_path / name)
    wifi.PAGE_REQUEST.touch()
    wifi.open_hotspot()
    wifi.close_hotspot()
    assert (commands[-1] == ("rfkill", "block", "wifi")) == switched_off
    assert not wifi.PAGE_REQUEST.exists(), "systemd would open the page again at once"
