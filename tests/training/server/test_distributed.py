"""Training under torchrun, with two processes on the CPU."""

import os
import subprocess
import sys

import torch

from ringless_models.training_settings import SightSettings
from ringless_server.demo.processes import free_ports
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import all_bundles
from ringless_server.registry.provenance import read_provenance
from scaffold import make_study, write_noise

TRAINING = """
import os, sys, torch, numpy as np
from pathlib import Path
from ringless_models.training import loop, team

def train(folder):
    torch.manual_seed(int(os.environ.get("RANK", 0)))
    network, rows = torch.nn.Conv2d(3, 2, 1), []

    def loss_of(pictures):
        rows.append(len(pictures))
        return (network(pictures) ** 2).mean()

    draw = lambda random: (random.random((7, 3, 4, 4), np.float32),)
    job = loop.Job(folder, lambda items, *_: items)
    loop.fit(job, "test", network, torch.optim.SGD(network.parameters(), 0.3), draw, loss_of, 10)
    return {"weights": network.weight.detach(), "rows": set(rows)}

if __name__ == "__main__":
    with team.joined():
        torch.save(train(Path(sys.argv[1])), f"{sys.argv[1]}-{os.environ['RANK']}.pt")
"""


def _torchrun(*arguments):
    where = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", str(free_ports(1)[0])]
    command = [sys.executable, "-m", "torch.distributed.run", *where, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_processes_share_each_batch_and_learn_what_one_would(tmp_path):
    (script := tmp_path / "train.py").write_text(TRAINING)
    _torchrun(script, tmp_path / "two")
    exec(TRAINING, alone := {"__name__": "alone"})
    expected, shared = alone["train"](tmp_path / "one"), [torch.load(tmp_path / f"two-{rank}.pt") for rank in (0, 1)]
    assert [one["rows"] for one in (expected, *shared)] == [{7}, {4}, {3}]
    assert all(torch.allclose(one["weights"], expected["weights"], atol=1e-6) for one in shared)


def test_a_retrain_under_torchrun_makes_one_bundle(tmp_path):
    study = make_study(tmp_path / "study", sight=SightSettings(size=32, backbone="test_resnet"))
    for bird in range(2):
        files = [write_noise(tmp_path / f"{bird}-{number}.jpg", 100 * bird + number) for number in range(8)]
        import_pictures(study, files, cropped=True, individual=f"bird {bird}")
    said = _torchrun("-m", "ringless_server", "retrain", "--steps", 3, "--weights", "none", "--study", study.folder)
    (folder,) = all_bundles(study)
    assert said.count("its report is") == 1 and read_provenance(folder).sight.making.processes == 2
