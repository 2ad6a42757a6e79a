"""Keeping networks to a worker's share of the cores."""

from neckline.models.runtime import _core
from neckline.outcome.threads import own_share


def keep_networks_to_share() -> None:
    if threads := own_share():
        # Pinned, the threads of every worker would sit on the same first cores.
        _core().set_property("CPU", {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False})
