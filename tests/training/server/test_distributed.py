"""Training with data-loading workers, and under torchrun with two processes, all on the CPU."""

import os
import subprocess
import sys

import pytest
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
from ringless_models.training import distributed, loop
from ringless_models.training.loading import Batches

def train(folder, workers=None):
    torch.manual_seed(int(os.environ.get("RANK", 0)))
    network, rows, drawn, drawers = torch.nn.Conv2d(3, 2, 1), [], [], set()
    network.unused = torch.nn.Parameter(torch.ones(1))

    def draw(random, number):
        drawn.append(number)
        return random.random((3, 4, 4), np.float32), os.getpid()

    def loss_of(pictures, processes):
        rows.append(len(pictures))
        drawers.update(processes.tolist())
        return (network(pictures) ** 2).mean()

    job = loop.Job(folder, lambda items, *_: items, workers=workers)
    loop.fit(job, "test", network, torch.optim.SGD(network.parameters(), 0.3), Batches(draw, 8), loss_of, 10)
    return {"weights": network.weight.detach(), "rows": set(rows), "drawn": drawn, "drawers": drawers}

if __name__ == "__main__":
    with distributed.joined():
        torch.save(train(Path(sys.argv[1])), f"{sys.argv[1]}-{os.environ['RANK']}.pt")
"""


def _train(*arguments):
    exec(TRAINING, script := {"__name__": "alone"})
    return script["train"](*arguments)


def _torchrun(*arguments):
    where = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", str(free_ports(1)[0])]
    command = [sys.executable, "-m", "torch.distributed.run", *where, *map(str, arguments)]
    # PyTorch looks up the name of each connection's address, which takes minutes where no name server answers.
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "RES_OPTIONS": "attempts:0"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_processes_share_each_batch_and_learn_what_one_would(tmp_path):
    (script := tmp_path / "train.py").write_text(TRAINING)
    _torchrun(script, tmp_path / "two")
    expected, shared = _train(tmp_path / "alone"), [torch.load(tmp_path / f"two-{rank}.pt") for rank in (0, 1)]
    assert [run["rows"] for run in (expected, *shared)] == [{8}, {4}, {4}]
    assert [run["drawn"] for run in shared] == [list(range(0, 80, 2)), list(range(1, 80, 2))]
    assert all(torch.allclose(run["weights"], expected["weights"], atol=1e-6) for run in shared)


@pytest.mark.skipif(sys.platform != "linux", reason="examples are drawn by workers only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_draw_the_examples_as_they_do_for_a_gpu(tmp_path):
    expected, helped = _train(tmp_path / "alone"), _train(tmp_path / "helped", 2)
    assert len(helped["drawers"] - {os.getpid()}) == 2
    assert torch.equal(helped["weights"], expected["weights"])


def test_a_retrain_under_torchrun_makes_one_bundle(tmp_path):
    study = make_study(tmp_path / "study", sight=SightSettings(size=32, backbone="test_resnet"))
    for bird in range(2):
        files = [write_noise(tmp_path / f"{bird}-{number}.jpg", 100 * bird + number) for number in range(8)]
        import_pictures(study, files, cropped=True, individual=f"bird {bird}")
    said = _torchrun("-m", "ringless_server", "retrain", "--steps", 3, "--weights", "none", "--study", study.folder)
    (folder,) = all_bundles(study)
    assert said.count("its report is") == 1 and read_provenance(folder).sight.setup.processes == 2
