"""Compiling hot loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    """It runs beside other threads, and is compiled on first use and then kept on disk."""
    try:
        return numba.njit(loop, cache=True, nogil=True, fastmath=True, error_model="numpy")
    except RuntimeError:  # neither the package's folder nor the user's home can be written to
        return numba.njit(loop, nogil=True, fastmath=True, error_model="numpy")
