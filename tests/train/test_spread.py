"""Two processes on the CPU, set up as torchrun sets them up."""

import os
import socket
import subprocess
import sys

from training_phantoms import phantom, structures

from neckline.train.packing import packed, reduced
from neckline.train.recipe import Recipe, StageRecipe

SCRIPT = """
import os, sys
from pathlib import Path
import torch
from neckline.train import loop, organs, spread
from neckline.train.pack import read_pack

def progress(activity, share):
    if "from step" in activity:
        print(activity)
    if share >= float(sys.argv[1]):
        spread.barrier()
        os._exit(9)

if not spread.is_first_process():
    torch.save = None
loop.CHECKPOINT_SECONDS = 0
organs.to_onnx = lambda network: [weight.sum().item() for weight in network.parameters()]
[(weights, effort)] = organs.trained(read_pack(Path("pack.npz")), Path("work"), 5, False, progress)
print(effort.steps, weights)
"""


def run_two(folder, killed_at):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    shared["PYTHONPATH"] = os.pathsep.join(sys.path)
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, str(killed_at)],
            cwd=folder,
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank, "CUDA_VISIBLE_DEVICES": ""},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        return [(process.communicate(timeout=120)[0], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_processes_train_one_network_and_resume_after_being_killed(tmp_path):
    recipe = Recipe((StageRecipe((4, 4, 4), (16, 16, 16), (8, 16), batch=4, steps=6),))
    scan, masks = phantom(0)
    packed([reduced(scan, structures(masks), recipe)], list(masks), recipe).write(tmp_path / "pack.npz")
    assert all(status for _, status in run_two(tmp_path, killed_at=0.5))
    first, second = run_two(tmp_path, killed_at=2)
    assert first == second
    assert first[0].startswith("Stage 1 of 1: from step 3\n6 [") and first[1] == 0
