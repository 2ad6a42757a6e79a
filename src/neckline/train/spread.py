"""Training in several processes, as `torchrun` starts them. In a single process, all of this does nothing.

Every process calls `organs.trained` with the same pack. Only the first writes files.
"""

import atexit
import os
import sys
from datetime import timedelta
from typing import TYPE_CHECKING

from neckline.outcome.errors import RefusedError

if TYPE_CHECKING:
    from torch import Tensor

_PATIENCE = timedelta(hours=12)  # the others wait while the first reads an archive or writes a report
_LOOPBACKS = {"darwin": "lo0", "win32": "Loopback Pseudo-Interface 1"}


def process_count() -> int:
    # A cluster may set WORLD_SIZE for other ends; torchrun also sets LOCAL_RANK.
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def process_number() -> int:
    return int(os.environ.get("RANK", 0)) if process_count() > 1 else 0


def local_number() -> int:
    """Among the processes on this machine."""
    return int(os.environ["LOCAL_RANK"]) if process_count() > 1 else 0


def is_first_process() -> bool:
    return process_number() == 0


def join() -> bool:
    """Whether there are other processes. The first call connects to them."""
    if process_count() == 1:
        return False
    import torch
    from torch import distributed

    if not distributed.is_initialized():
        if os.environ.get("LOCAL_WORLD_SIZE", str(process_count())) == str(process_count()):
            # On one machine, the exchange of weights need not be open to the network.
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ.setdefault(name, _LOOPBACKS.get(sys.platform, "lo"))
        if on_gpu := torch.cuda.is_available():
            if local_number() >= torch.cuda.device_count():
                raise RefusedError("There are more processes than GPUs. Lower --nproc-per-node.")
            torch.cuda.set_device(local_number())
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
        if not on_gpu:  # NCCL would wait here for processes that are still at work
            atexit.register(distributed.destroy_process_group)
    return True


def barrier() -> None:
    """Wait until every process is here."""
    largest(0)


def largest(value: float) -> float:
    """Over the processes, so that all of them take the same decision."""
    if not join():
        return value
    import torch

    shared = torch.tensor(value, dtype=torch.float64)
    torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX)
    return float(shared)


def summed(values: "Tensor") -> "Tensor":
    """Over the processes, in place."""
    if join():
        from torch import distributed

        distributed.all_reduce(values)
    return values
