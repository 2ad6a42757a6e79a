"""Size limits, and turning a parser's failure into a refusal."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from neckline.outcome.errors import RefusedError

MAX_SIDE = 4096
MAX_VOXELS = 2**30
MAX_FILES = 50_000
MAX_FILE_BYTES = 2**31 + 2**26  # the largest scan as one multi-frame file
MAX_ZIP_BYTES = 2**34
MAX_HEADER_BYTES = 2**24  # of NIfTI and NRRD
MAX_STRUCTURES = 1000
MAX_NAME_LENGTH = 1000
MAX_SCAN_MM = 4000
MAX_COORDINATE_MM = 100_000


def check_shape(shape: Sequence[int], what: str) -> None:
    if min(shape) < 1 or max(shape) > MAX_SIDE or math.prod(map(int, shape)) > MAX_VOXELS:
        raise RefusedError(
            f"{what} has {' x '.join(map(str, shape))} voxels; the limits are 1 to {MAX_SIDE} a side and "
            f"{MAX_VOXELS:,} in all. Crop it, or export it with larger voxels."
        )


def check_count(count: int, what: str) -> None:
    if count > MAX_STRUCTURES:
        raise RefusedError(f"{what} holds {count} structures; the limit is {MAX_STRUCTURES}. Export fewer.")


@contextmanager
def refusing(message: str) -> Iterator[None]:
    """Parsers fail on a damaged file in many ways, and their errors and warnings may quote a path or a name."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (RefusedError, MemoryError, ImportError):
        raise
    except PermissionError as error:
        raise RefusedError("An input may not be read by this user. Check its permissions.") from error
    except Exception as error:
        raise RefusedError(message) from error
