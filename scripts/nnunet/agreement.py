"""Print the lowest Dice of any structure between neckline and nnU-Net, for every kind of model on every test scan.

python scripts/nnunet/agreement.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from nnunet_phantoms import TEST_SCANS
from nnunet_trained import KINDS, agreement

print(f"{'':<14}{'float32':>9}{'default':>9}")
for kind in KINDS:
    lowest = [min(agreement(kind, scan, precision) for scan in TEST_SCANS) for precision in ("float32", "auto")]
    print(f"{kind:<14}{lowest[0]:9.4f}{lowest[1]:9.4f}")
