"""A symmetric neck of simple solids, in millimetres from the nasopharynx, and cases on it."""

from dataclasses import replace
from functools import cache

import numpy as np

from neckline.geometry import Grid, Origin, Scan, Structure
from neckline.geometry.boxes import box_start
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.regrid import moved, turned
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.gtvs import Gtvs
from neckline.targets.protocol_files import read_protocol
from neckline.targets.staging import Staging

# x, y and z. One that starts at a positive x is paired; a lone x is a half width. Edges avoid round numbers.
BLOCKS = {
    "Body": (76, (-68, 68), (-300, 300)),
    "Brain": (55, (22, 60), (46, 60)),
    "Brainstem": (12, (28, 50), (-6, 46)),
    "SpinalCord": (5, (38, 48), (-300, -6)),
    "SpinalCanal": (9, (35, 52), (-300, -6)),
    "VBs": (15, (17, 34), (-300, -6)),
    "Clivus": (12, (14, 26), (0, 38)),
    "Skull": (58, (14, 26), (0, 44)),
    "OpticChiasm": (8, (4, 10), (45, 51)),
    "OpticNrv": ((9, 15), (-30, 2), (45, 51)),
    "Orbit": ((12, 42), (-60, -32), (36, 56)),
    "Nasopharynx": (17, (-12, 12), (-18, 18)),
    "Cavity_Nasal": (11, (-60, -13), (0, 32)),
    "Sinus_Maxilry": ((14, 36), (-52, -20), (3, 33)),
    "Sinus_Sphenoid": (11, (-12, 12), (20, 42)),
    "Fossa_Pteryg": ((18, 28), (-18, -4), (-6, 24)),
    "Spc_Paraphar": ((22, 34), (-3, 8), (-30, 6)),
    "Sinus_Cavern": ((12, 19), (-2, 12), (27, 42)),
    "Petrous_Tip": ((14, 28), (14, 24), (12, 26)),
    "For_Ovale": ((34, 40), (0, 6), (18, 24)),
    "For_Rotundum": ((13, 19), (-11, -5), (27, 33)),
    "For_Lacerum": ((13, 19), (7, 13), (18, 24)),
    "Bone_Mastoid": ((48, 64), (28, 48), (-14, 16)),
    "Cavity_Oral": (23, (-56, -8), (-50, -20)),
    "Bone_Mandible": (44, (-65, -58), (-56, -30)),
    "Glnd_Submand": ((28, 42), (-28, -14), (-68, -48)),
    "Bone_Hyoid": (14, (-30, -24), (-74, -66)),
    "Cartlg_Thyroid": (16, (-26, -20), (-102, -82)),
    "Cricoid": (12, (6, 12), (-114, -104)),
    "LN_Neck_IA": (9, (-56, -36), (-70, -54)),
    "LN_Neck_IB": ((24, 48), (-50, -10), (-72, -44)),
    "LN_Neck_II": ((30, 56), (-8, 34), (-74, -24)),
    "LN_Neck_III": ((30, 56), (-8, 30), (-114, -74)),
    "LN_Neck_IVA": ((26, 52), (-6, 24), (-148, -114)),
    "LN_Neck_IVB": ((22, 48), (-4, 22), (-164, -148)),
    "LN_Neck_VA": ((56, 70), (32, 54), (-114, -66)),
    "LN_Neck_VB": ((54, 70), (28, 52), (-136, -114)),
    "LN_Neck_VI": (16, (-44, -28), (-160, -80)),
    "LN_Neck_VIIA": ((12, 21), (7, 16), (-62, -8)),
    "LN_Neck_VIIB": ((36, 50), (10, 27), (-24, 4)),
}
AIRWAY = (6, (-6, 4), (-300, 14))
PRIMARIES = {
    "nasopharynx": (8, 4, 0),
    "oropharynx": (14, 1, -48),
    "oral-cavity": (12, -38, -34),
    "hypopharynx": (12, 0, -94),
    "larynx": (9, -10, -86),
    "glottis": (7, -11, -96),
}
NODES = {
    "IB": (36, -38, -58),
    "II": (43, 16, -48),
    "III": (43, 10, -94),
    "IVA": (39, 9, -130),
    "VA": (63, 44, -90),
    "VB": (62, 42, -126),
    "VIIA": (16.5, 11.5, -30),
}
_FIELD = np.array([[-81, -73, -182], [81, 73, 64]])
protocol = cache(read_protocol)


def field_of_view(spacing_mm=(4, 2.5, 2.5), *, uneven=False, tilt=0.0, z_mm=_FIELD[:, 2]):
    """Its columns lie evenly about x = 0."""
    low, high = _FIELD.astype(float)
    low[2], high[2] = z_mm
    shape = np.ceil((high - low)[::-1] / spacing_mm).astype(int) + 1
    grid = Grid.axial(shape.tolist(), spacing_mm, (-(shape[2] - 1) * spacing_mm[2] / 2, *low[1:]))
    origins = grid.slice_origins_mm.copy()
    origins[:, 1] += tilt * (origins[:, 2] - origins[:, 2].mean())
    return replace(grid, slice_origins_mm=origins[(np.arange(shape[0]) % 5 != 2) | (not uneven)])


def centres_mm(grid, box):
    return grid.to_patient(np.moveaxis(np.indices([part.stop - part.start for part in box]), 0, -1) + box_start(box))


def block(name, grid, x, y, z, **details):
    low, high = np.array([(-x, x) if np.isscalar(x) else x, y, z], float).T + np.array([[-0.013], [0.013]])
    if name.startswith("LN_"):
        low[2] += 0.03  # so that levels share no slice
    box = grid.box_around(np.array([low, high]))
    points = centres_mm(grid, box)
    return Structure.from_mask(name, grid, ((low < points) & (points < high)).all(axis=-1), box, **details)


def ball(name, grid, centre_mm, radius_mm):
    """With outlines, as a physician's GTV has. Three radii give an ellipsoid."""
    centre, radii = np.array(centre_mm, float), np.ones(3) * radius_mm
    box = grid.box_around(np.array([centre - radii - 6, centre + radii + 6]))
    field = (1 - np.linalg.norm((centres_mm(grid, box) - centre) / radii, axis=-1)) * radii.min()
    return structure_from_field(name, grid, field, box)


def node(level, grid, radius_mm=6, name=None):
    """`level` is as II_L."""
    stem, side = level.split("_")
    return ball(name or f"GTVn {level}", grid, np.multiply(NODES[stem], (1 if side == "L" else -1, 1, 1)), radius_mm)


@cache
def neck(spacing_mm=(4, 2.5, 2.5), **how):
    """The scan and its anatomy."""
    grid, anatomy = field_of_view(spacing_mm, **how), {}
    for name, (x, y, z) in BLOCKS.items():
        sides = {name: x} if np.isscalar(x) else {f"{name}_L": x, f"{name}_R": (-x[1], -x[0])}
        anatomy |= {each: block(each, grid, across, y, z) for each, across in sides.items()}
    flesh = anatomy["Body"].mask_in(grid.whole) & ~block("", grid, *AIRWAY).mask_in(grid.whole)
    hu = np.where(flesh, 30, -1000).astype(np.int16)
    return Scan(hu, grid), {name: structure for name, structure in anatomy.items() if not structure.is_empty}


def case(name="hn001", site=None, t=1, nodes=(), *, primary=None, patient=None, picks=(), **staging):
    """`nodes` are structures, or levels such as II_L. Unless given, there is no invasion and no extension."""
    scan, anatomy = patient or neck()
    rules = protocol(name)
    site = site or rules.sites[0]
    primary = primary or ball("GTVp", scan.grid, PRIMARIES[site], 6)
    nodal = tuple(node(each, scan.grid) if isinstance(each, str) else each for each in nodes)
    stated = {"ene": False, "invaded": ()} | staging
    stated["invaded"] = None if stated["invaded"] is None else frozenset(stated["invaded"])
    gtvs = Gtvs((primary,), nodal, may_be_mixed=primary.name != "GTVp")
    return Case(scan, rules, gtvs, Staging(site, t, **stated), anatomy, small_nodes=picks)


def built(*arguments, **options):
    return build(case(*arguments, **options))


def estimated(patient, *names):
    scan, anatomy = patient
    return scan, anatomy | {name: replace(anatomy[name], origin=Origin.ESTIMATED) for name in names}


def without(patient, *names):
    return patient[0], {name: structure for name, structure in patient[1].items() if name not in names}


def share(structure, ctv):
    return ctv.mask_in(structure.box)[structure.mask].mean()


def levels_in(targets, dose):
    """Those that it holds whole, such as II_L."""
    levels = {name: level for name, level in targets.case.anatomy.items() if name.startswith("LN_Neck_")}
    return {name[8:] for name, level in levels.items() if share(level, targets.ctvs[dose]) > 0.98}


def both(*levels):
    return {f"{level}_{side}" for level in levels for side in "LR"}


def whole(structure):
    return structure.mask_in(structure.grid.whole)


def changed(case, scan, change, rename=str):
    """The case with `change` applied to each of its structures."""
    gtvs = replace(case.gtvs, primary=tuple(map(change, case.gtvs.primary)), nodal=tuple(map(change, case.gtvs.nodal)))
    return replace(case, scan=scan, gtvs=gtvs, anatomy={rename(name): change(s) for name, s in case.anatomy.items()})


def stored_as(case, axes, flipped):
    grid = turned(case.scan.grid, axes, flipped)
    return changed(case, Scan(np.flip(case.scan.hu, flipped).transpose(axes), grid), lambda each: moved(each, grid))
