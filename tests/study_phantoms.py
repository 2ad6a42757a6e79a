"""Small studies of rounded organs, which every source draws a little differently."""

import csv
from dataclasses import replace

import numpy as np

from neckline.geometry import Grid, Scan, Structure, StructureSet
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.formats import StructureFormat
from neckline.io.structures import write_structures
from neckline.io.volumes import write_volume

GRID = Grid.axial((16, 32, 60), (2.5, 1.5, 1.5), (-44.25, -23.25, -18.75))
SOURCES = ("expert", "acme", "zenith")
ORGANS = {"Parotid_L": (26, 0, 0), "Parotid_R": (-26, 0, 0), "Brainstem": (0, 6, 0)}
POINTS = GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1))


def organ(name, centre_mm, seed, size=1.0):
    random = np.random.default_rng(seed)
    radii = size * (np.array([10, 11, 13]) + random.uniform(-1, 1, 3))
    mask = (((POINTS - centre_mm - random.uniform(-1.5, 1.5, 3)) / radii) ** 2).sum(axis=-1) < 1
    return Structure.from_mask(name, GRID, mask)


def drawn(patient, source):
    return {name: organ(name, at, [patient, *source.encode(), *name.encode()]) for name, at in ORGANS.items()}


def write_masks(folder, structures):
    """`structures` is by the name of the file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, structure in structures.items():
        write_volume(structure.mask_in(GRID.whole).view(np.uint8), GRID, folder / f"{name}.nii.gz")


def mask_study(folder, patients=3, sources=SOURCES):
    for number in range(1, patients + 1):
        for source in sources:
            write_masks(folder / f"Doe{number}" / source, drawn(number, source))
    return folder


def scan():
    return Scan(np.where(np.abs(POINTS[..., 0]) < 40, 40, -1000).astype(np.int16), GRID)


def dicom_ct(folder):
    write_ct_series(scan(), folder, patient_name="Doe^Jane", patient_id="MRN4711", description="Neck")
    return read_ct(folder)


def write_rtstruct(path, ct, structures):
    named = tuple(replace(each, name=name, grid=ct.scan.grid) for name, each in structures.items())
    write_structures(StructureSet(ct.scan.grid, named), ct, path.parent, StructureFormat.RTSTRUCT)
    (path.parent / "rtstruct.dcm").rename(path)


def table(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def one(rows, **wanted):
    (row,) = (row for row in rows if wanted.items() <= row.items())
    return row


def alarms(out):
    """All findings but the notes."""
    rows = table(out, "findings")
    return {(row["code"], row["patient"], row["source"], row["structure"]) for row in rows if row["severity"] != "note"}


def edit_names(out, source, name, **cells):
    rows = table(out, "names")
    one(rows, source=source, name=name).update(cells)
    with (out / "names.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
