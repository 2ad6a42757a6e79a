"""Step 3: pack the average and its labels into the built-in model.

python scripts/atlas/make_atlas.py DATA WORK
"""

import hashlib
import io
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from averaging import GRID, share_of
from make_average import training_cases
from scipy import ndimage
from shapes import as_structures, read_labels

from neckline.anatomy.catalogue import mirror_name, side
from neckline.geometry.boxes import bounding_box, box_start, grown
from neckline.geometry.regrid import moved
from neckline.io.ct import read_ct
from neckline.models.atlas import CHANNEL_STEPS, DEPTH_STEPS_PER_MM, FAR_MM, IMAGES_NAME, RULES_NAME, Atlas, Rules
from neckline.models.bundle import BUILT_IN
from neckline.outcome.settings import read_toml
from neckline.segment.estimates import estimate
from neckline.segment.features import TISSUE_CHANNELS
from neckline.segment.organs import Organ, Status
from neckline.segment.placing import placed

LABELS = Path(__file__).with_name("labels.toml")
PATIENTS = 80  # the longest scans
USUAL_SHARE = 0.97
# Where these touch, neither may grow into the other.
RIVALS = {
    "Skull": ("VBs",),
    "VBs": ("Skull",),
    "VB_C1": ("Skull", "VB_C2"),
    "VB_C2": ("VB_C1",),
    "Sinus_Maxilry_L": ("Cavity_Nasal",),
    "Sinus_Sphenoid": ("Cavity_Nasal", "Nasopharynx"),
    "Bone_Hyoid": ("Cartlg_Thyroid",),
}


def true_depth(box, depth, shape):
    """In the whole grid. Thresholds and unions give the right sign, and the right depth only near the edge."""
    whole = np.full(shape, -FAR_MM, np.float32)
    whole[box] = depth
    box = grown(bounding_box(whole > 0), (8, 8, 8), shape)
    inside = whole[box] > 0
    exact = np.where(
        inside, ndimage.distance_transform_edt(inside) - 0.5, 0.5 - ndimage.distance_transform_edt(~inside)
    )
    at_edge = (np.abs(exact) < 1) & (np.abs(whole[box]) < 1)
    whole[box] = np.where(at_edge, whole[box], ndimage.gaussian_filter(exact, 0.5)).clip(-FAR_MM, FAR_MM)
    return whole


def shapes(labels, average):
    depths = {name: true_depth(*label, average.grid.shape) for name, label in labels.items()}
    for name, depth in depths.items():
        for rival in RIVALS.get(name, ()):
            depth = np.where((depths[rival] > depth) & (depth < 0), np.maximum(3 * depth, -FAR_MM), depth)
        box = bounding_box(depth > -FAR_MM)
        padded = np.pad(depth[box], 1, constant_values=-FAR_MM)
        yield f"{name}.depth", np.rint(padded * DEPTH_STEPS_PER_MM).astype(np.int8)
        yield f"{name}.origin_mm", average.grid.to_patient(box_start(box) - 1)


def usual_misfits(atlas, cases):
    found = defaultdict(list)
    for case in cases:
        # On the patient's own grid, from which the surroundings are already gone.
        known = {
            name: Organ(name, Status.CONTOURED, moved(organ, case.patient.grid)) for name, organ in case.organs.items()
        }
        on_case = placed(atlas, case.patient, case.scanned, case.organs, case.shift_mm)
        for organ in estimate(case.patient, on_case, list(atlas.structures), known):
            if organ.misfit:
                found[mirror_name(organ.name) if side(organ.name) < 0 else organ.name].append(organ.misfit)
    return {f"{name}.misfit": np.quantile(values, USUAL_SHARE) for name, values in found.items()}


def packed(arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def main(data, work):
    rules, average = read_toml(BUILT_IN / RULES_NAME, Rules), read_ct(work / "average.nii.gz").scan
    labels = {name: label for name, label in read_labels(LABELS, average, symmetric=True).items() if side(name) >= 0}
    channels = np.load(work / "average.npz")["channels"]
    for channel, group in enumerate(rules.guides, start=1 + TISSUE_CHANNELS):
        for name, shape in as_structures(labels, average).items():
            if name in group:
                channels[..., channel] += ndimage.gaussian_filter(share_of(shape, GRID), 0.7)
    channels = channels[:, :, GRID.shape[2] // 2 :]
    arrays = {
        "channels": np.rint(np.moveaxis(channels, -1, 0).clip(0, 1) * CHANNEL_STEPS).astype(np.uint8, order="C"),
        "origin_mm": GRID.slice_origins_mm[0],
        **dict(shapes(labels, average)),
    }
    unscaled = Atlas(rules, packed(arrays | {f"{name}.misfit": 1.0 for name in rules.structures}))
    images = packed(arrays | usual_misfits(unscaled, training_cases(data, work)[:PATIENTS]))
    (BUILT_IN / IMAGES_NAME).write_bytes(images)
    text = (BUILT_IN / RULES_NAME).read_text(encoding="utf-8")
    text = re.sub(r'sha256 = ".*"', f'sha256 = "{hashlib.sha256(images).hexdigest()}"', text)
    (BUILT_IN / RULES_NAME).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
