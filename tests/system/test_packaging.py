import subprocess
import sys
from pathlib import Path

from ringless_server.demo.processes import running
from ringless_server.evaluation.score import score_replays
from ringless_server.fleet.credentials import add_station
from ringless_server.registry.bundles import choose_bundle


def test_a_station_installed_from_the_wheel_runs_a_bundle_without_torch(trained, seasons, ringless, tmp_path):
    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, Path(__file__).parents[2])
    (wheel,) = tmp_path.glob("*.whl")
    contents = run(sys.executable, "-m", "zipfile", "--list", wheel)
    assert all(part in contents for part in ("templates/report.html", "migrations/versions/0001"))
    assert all(part in contents for part in ("rootfs/etc/fstab", "systemd/station/ringless-station.target"))
    run(sys.executable, "-m", "venv", "pi")
    run("pi/bin/pip", "install", "--quiet", "--no-compile", f"{wheel}[device]")
    assert "torch" not in run("pi/bin/pip", "list")

    options = ["--settings", add_station(trained, "oak"), "--data", "card", "--truth", "truth.csv", "--no-tags"]
    ringless("deploy", choose_bundle(trained, None).name, "--study", trained.folder)
    with running("ringless_server", "serve", "--study", trained.folder, log=tmp_path / "log"):
        later = seasons / "later"
        run(
            "pi/bin/ringless-station",
            "replay",
            later / "list.csv",
            "--empty",
            later / "empty.jpg",
            "--await-bundle",
            *options,
        )
    assert score_replays(trained, [tmp_path / "truth.csv"])[1].named_rightly >= 7
    assert (
        "[server] extra"
        in subprocess.run([tmp_path / "pi/bin/ringless", "init"], cwd=tmp_path, capture_output=True, text=True).stderr
    )
