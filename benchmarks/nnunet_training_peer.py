"""nnU-Net's own trainer with a shorter schedule, for `training.py`. Runs in the peers' environment.

python nnunet_training_peer.py DATASET MINUTES RESULT.json
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

EPOCHS = 12  # the learning rate falls once an epoch


class Shortened(nnUNetTrainer):
    """Each epoch gets as many steps as let the whole schedule end on time, and at least one."""

    def shorten(self, seconds):
        self.num_epochs = min(max(round(seconds / 15), 2), EPOCHS)
        self.num_iterations_per_epoch = max(round(seconds / self.num_epochs / 3), 1)
        self.num_val_iterations_per_epoch = 1
        self.steps, self.deadline = 0, time.perf_counter() + seconds

    def on_epoch_start(self):
        super().on_epoch_start()
        self.began = time.perf_counter()

    def on_epoch_end(self):
        super().on_epoch_end()
        self.steps += self.num_iterations_per_epoch
        now, epochs_left = time.perf_counter(), max(self.num_epochs - self.current_epoch, 1)
        step_seconds = (now - self.began) / self.num_iterations_per_epoch
        self.num_iterations_per_epoch = max(round((self.deadline - now) / epochs_left / step_seconds), 1)

    def _do_i_compile(self):
        return False


def main(dataset, minutes, result):
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    folder = Path(os.environ["nnUNet_preprocessed"]) / dataset  # noqa: SIM112
    plans, described = (json.loads((folder / f"{name}.json").read_text()) for name in ("nnUNetPlans", "dataset"))
    trainer = Shortened({**plans, "continue_training": False}, "3d_fullres", 0, described, torch.device("cpu"))
    trainer.shorten(60 * float(minutes))
    start = time.perf_counter()
    trainer.run_training()
    seconds = time.perf_counter() - start
    trainer.perform_actual_validation()
    figures = {
        "seconds": seconds,
        "steps": trainer.steps,
        "patch": trainer.configuration_manager.patch_size,
        "batch": trainer.batch_size,
        "predictions": str(Path(trainer.output_folder) / "validation"),
    }
    Path(result).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
