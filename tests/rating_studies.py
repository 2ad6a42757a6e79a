"""Small study folders to rate, and spreadsheets about them."""

import shutil
from dataclasses import replace

import numpy as np
import shapely
from io_phantoms import series_in, written

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.outlines import outlines_of
from neckline.io.ct import read_ct, write_scan
from neckline.report.ratings import ratings_section
from neckline.study.contours import contour_sha256, write_contours
from neckline.study.inventory import Contour, Inventory, Patient, State, read_inventory, write_inventory
from neckline.study.private import private_folder
from neckline.workflows.ratings_import import import_ratings

GRID = Grid.axial((12, 40, 48), (3.0, 1.0, 1.0), (-123.25, 217.75, -804.5))
SOURCES = ("Expert", "Acme", "Zenith")
STRUCTURES = ("Parotid_L", "Brainstem")
HEADER = "patient,source,structure,rater,score"


def block(name="Parotid_L", width=8, grid=GRID):
    """On the patient's left, towards the front and the top."""
    mask = np.zeros(grid.shape, dtype=bool)
    mask[6:10, 5:13, 28 : 28 + width] = True
    return Structure.from_mask(name, grid, mask)


def scan():
    return Scan(np.where(block().mask_in(GRID.whole), 200, -50).astype(np.int16), GRID)


def dicom_study(folder, widths=(8, 9, 10)):
    """One patient as input for `neckline study`. Each source has its own names, colour and density of points."""
    patient = folder / "Doe Jane"
    if not patient.exists():
        series_in(patient / "ct", scan())
    ct = read_ct(patient / "ct")
    names = (("Parotid_L", "Brainstem"), ("Lt Parotid", "Brain stem"), ("parotid left", "BRAINSTEM"))
    for number, (source, width, own) in enumerate(zip(SOURCES, widths, names, strict=True)):
        drawn = block(width=width)
        rings = [shapely.segmentize(shapely.LinearRing(ring), 9 / 5**number) for ring in outlines_of(drawn)]
        outlines = tuple(shapely.get_coordinates(ring, include_z=True)[:-1] for ring in rings)
        structures = [replace(drawn, name=name, outlines=outlines, colour=(90 * number, 200, 7)) for name in own]
        shutil.rmtree(patient / source, ignore_errors=True)
        (patient / source).mkdir()
        written(patient / source, ct, *structures)
    return folder


def study_folder(out, patients=2, sources=SOURCES, structures=STRUCTURES, changes=None, names=None, with_ct=True):
    """Each source has its own width of block. `changes` has a width or a state by (patient, source, structure)."""
    private = private_folder(out)
    ct = out.parent / "Doe Jane.nii.gz"
    write_scan(scan(), ct)
    ct_sha256 = read_ct(ct).sha256
    listed = []
    for number in range(1, patients + 1):
        pseudonym, contours, shapes = f"P{number:03}", [], {}
        for width, source in enumerate(sources, 8):
            for structure in structures:
                wanted = (changes or {}).get((pseudonym, source, structure), width)
                contour = Contour(pseudonym, source, structure, wanted if isinstance(wanted, State) else State.DRAWN)
                if contour.state is State.DRAWN:
                    contour = replace(contour, sha256=contour_sha256(shape := block(structure, wanted)))
                    shapes[contour.sha256] = shape
                contours.append(contour)
        write_contours(private / f"{pseudonym}.npz", shapes)
        name = names[number - 1] if names else f"Doe {number}"
        listed.append(Patient(pseudonym, name, str(ct) if with_ct else None, ct_sha256, f"{pseudonym}.npz", contours))
    write_inventory(Inventory(out, sources[0], sources, structures, tuple(listed)))
    return out


def imported(out, *lines, scale=3, **options):
    sheet = out.parent / "sheet.csv"
    sheet.write_text("\n".join(lines), encoding="utf-8")
    return import_ratings(out, sheet, scale, **options)


def section(out, metrics=()):
    return ratings_section(out, read_inventory(out), metrics)


def scores_row(out, source, structure="(all)", rater="(all)"):
    rows = section(out).tables["rating_scores"]
    return next(row for row in rows if (row["source"], row["structure"], row["rater"]) == (source, structure, rater))
