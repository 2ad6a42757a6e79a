"""Print the lowest Dice of any structure between neckline and nnU-Net, for every kind of model on every test scan.

python scripts/nnunet/agreement.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from nnunet_phantoms import TEST_SCANS
from nnunet_trained import KINDS, agreement

from neckline.segment import nnunet

# The last two columns treat these small networks as large ones, which skip air and by default use bfloat16.
COLUMNS = {"default": ("auto", nnunet.SMALL_BYTES), "float32": ("float32", 0), "bfloat16": ("auto", 0)}

print(f"{'':<14}", *(f"{title:>9}" for title in COLUMNS))
for kind in KINDS:
    lowest = []
    for precision, nnunet.SMALL_BYTES in COLUMNS.values():
        lowest.append(min(agreement(kind, scan, precision) for scan in TEST_SCANS))
    print(f"{kind:<14}", *(f"{dice:9.4f}" for dice in lowest))
