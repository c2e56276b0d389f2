"""Who may use the pages and the API."""

import pickle
import ssl
from contextlib import contextmanager, suppress

import httpx
import pytest

from ringless_models.training.backbones import read_weights
from ringless_server.demo.processes import running
from ringless_server.study.settings import WebSettings
from ringless_shared.errors import RinglessError
from scaffold import a_station, wait_for, with_settings


@contextmanager
def _client(study, scheme):
    trust = ssl.create_default_context(cadata=study.keys.authority)
    with (
        running("ringless_server", "serve", "--study", study.folder, log=study.folder / "log"),
        httpx.Client(
            base_url=f"{scheme}://127.0.0.1:{study.settings.api_port}", verify=trust, trust_env=False
        ) as client,
    ):

        def answers():
            with suppress(httpx.ConnectError):
                return client.get("/api/status")

        wait_for(answers)
        yield client


def test_on_loopback_no_other_site_gets_an_answer(study):
    a_station(study, "fir")
    with _client(study, "http") as client:
        assert client.get("/api/status").json()["stations"][0]["name"] == "fir"
        for method, headers, status in (
            ("GET", {"Host": "elsewhere.example"}, 400),
            ("GET", {"Host": "localhost.elsewhere.example"}, 400),
            ("GET", {"Host": "127.0.0.1.elsewhere.example"}, 400),
            ("POST", {"Origin": "http://elsewhere.example"}, 403),
            ("POST", {"Origin": "null"}, 403),
            ("POST", {"Origin": "http://127.0.0.1:1"}, 403),
            ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
            ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
            ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ):
            answer = client.request(method, "/api/status", headers=headers)
            assert answer.status_code == status, headers
            assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_beyond_loopback_it_takes_tls_and_a_login(study, ringless):
    here = ["--study", study.folder]
    with _client(with_settings(study, web=WebSettings(listen="0.0.0.0")), "https") as client:
        assert client.get("/api/status").status_code == 401
        password = ringless("user", "add", "Ada", *here).split()[5]
        logins = [("ada", password), ("ada", "guess"), ("bob", password), ("bob", "")]
        assert [client.get("/api/status", auth=login).status_code for login in logins] == [200, 401, 401, 401]
        assert client.post("/api/status", auth=logins[0], headers={"Origin": "https://x.example"}).status_code == 403
        ringless("user", "remove", "ada", *here)
        assert client.get("/api/status", auth=logins[0]).status_code == 401
        with pytest.raises(httpx.TransportError):
            client.get(f"http://127.0.0.1:{study.settings.api_port}/api/status")


def test_a_card_holds_no_secret_but_its_own(study):
    other = a_station(study, "elm").broker.password
    card = a_station(study).model_dump_json()
    secrets = [other, study.keys.server_password, study.keys.signing.private_bytes_raw().hex(), "PRIVATE KEY"]
    assert not any(secret in card for secret in secrets)


def test_a_weights_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "weights.pt").write_bytes(pickle.dumps(Trap(), 2))
    with pytest.raises(RinglessError):
        read_weights(tmp_path / "weights.pt")
    assert not (tmp_path / "sprung").exists()
