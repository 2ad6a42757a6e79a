"""Writing targets, and keeping the file only if what it holds meets the guarantees."""

from dataclasses import dataclass, replace
from pathlib import Path

from neckline.geometry import Structure, StructureSet
from neckline.geometry.regrid import is_nearly_regular
from neckline.io.structures import read_back, write_structures
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.targets.derived import ptvs, shells
from neckline.targets.guarantees import breaches
from neckline.targets.results import CTV_NAMES, Targets
from neckline.workflows.contouring import Inputs, Settings

INCOMPLETE_LABEL = "INCOMPLETE"
_GTV_COLOUR = (255, 40, 40)
_COLOURS = {"high": (255, 130, 0), "small": (255, 120, 220), "mid": (255, 235, 0), "low": (0, 190, 255)}
_MOST_PTV_MM = 20


@dataclass(frozen=True)
class Extras:
    parts: bool = False  # primary and nodal
    shells: bool = False
    ptv_mm: float | None = None
    probability: bool = False  # of a learned target

    def __post_init__(self) -> None:
        if self.ptv_mm is not None and not 0 < self.ptv_mm <= _MOST_PTV_MM:
            raise RefusedError(f"--ptv takes a margin above 0 and up to {_MOST_PTV_MM} mm.")


def export(
    targets: Targets, organs: list[Structure], extras: Extras, inputs: Inputs, folder: Path, settings: Settings
) -> tuple[StructureSet, list[Finding]]:
    ct, format = inputs.ct, inputs.format
    gtvs = [replace(gtv, colour=gtv.colour or _GTV_COLOUR, kind="GTV") for gtv in targets.case.gtvs.all]
    volumes = [*targets.ctvs.values(), *(targets.parts if extras.parts else ())]
    volumes += shells(targets.ctvs) if extras.shells else []
    volumes += ptvs(targets.ctvs, extras.ptv_mm) if extras.ptv_mm else []
    styled = [_styled(volume, targets) for volume in volumes]
    structures = StructureSet(ct.scan.grid, (*gtvs, *styled, *organs))
    taken = [structure.name.casefold() for structure in structures]
    if twice := [structure.name for structure in styled if taken.count(structure.name.casefold()) > 1]:
        raise RefusedError(f"A GTV or a structure of the template is named {twice[0]}, as a target is. Rename it.")
    label = INCOMPLETE_LABEL if targets.gaps else settings.loaded[1].label
    findings = write_structures(structures, ct, folder, format, label=label, keyhole=settings.keyhole)
    back = read_back(folder, ct, format, [ctv.name for ctv in targets.ctvs.values()])
    if faults := breaches(targets, {dose: back[ctv.name] for dose, ctv in targets.ctvs.items() if ctv.name in back}):
        is_exact = format.is_dicom or is_nearly_regular(ct.scan.grid)
        remedy = "" if is_exact else " This format cannot hold the CT's uneven slices. Use --format rtstruct."
        raise RefusedError(f"The targets failed a safety check, so nothing was written. {faults[0]}{remedy}")
    return structures, findings


def _styled(volume: Structure, targets: Targets) -> Structure:
    """Parts, shells and PTVs carry their level in their name, and take its colour."""
    level = volume.name.partition("_")[2].partition("-")[0]
    dose = next((d for d in targets.ctvs if CTV_NAMES[d] == f"CTV_{level}"), next(iter(targets.ctvs)))
    return replace(volume, colour=_COLOURS[dose], kind="PTV" if volume.name.upper().startswith("PTV") else "CTV")
