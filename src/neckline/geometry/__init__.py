"""Grids, scans and structures in patient coordinates (LPS, millimetres). No I/O."""

from neckline.geometry.dose import Dose
from neckline.geometry.grid import Box, Grid
from neckline.geometry.scan import Scan
from neckline.geometry.structure import Origin, Structure, StructureSet

__all__ = ["Box", "Dose", "Grid", "Origin", "Scan", "Structure", "StructureSet"]
