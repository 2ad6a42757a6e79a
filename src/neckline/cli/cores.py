"""Keeping the cores for a command's own work."""

import os


def spare_cores() -> None:
    """Call before NumPy is imported: idle BLAS threads would take a core from the work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
