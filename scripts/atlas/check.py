"""Measure the estimates. Each scan goes through the whole job, and its contours are read back from the files.

python scripts/atlas/check.py DATA [planning-case] [validation] [readers] [left-out]
"""

import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from readers import measures, reader_ranges
from shapes import as_structures, read_labels

from neckline.anatomy.catalogue import mirror_name, side
from neckline.geometry import Structure
from neckline.geometry.upright import Upright
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.metrics.agreement import agreement
from neckline.metrics.settings import MetricSettings
from neckline.workflows.contour import Settings, contour

SETTINGS = Settings(["built-in"], also=["all"])
CHAIN = ("II", "III", "IVA")
ONE_TO_FIVE = ("LN_Neck_IA", *(f"LN_Neck_{level}_{s}" for level in ("IB", *CHAIN, "IVB", "VA", "VB") for s in "LR"))
BESIDE_MM, TREATED_MM2 = 20, 200  # a side is treated on a slice with this much PTV, this far from the cord


@cache
def contoured(path):
    """The CT, our structures by name, and the names of those that the scan cuts off."""
    ct = read_ct(path)
    with tempfile.TemporaryDirectory() as out:
        findings = contour(path, Path(out), SETTINGS).findings
        ours = by_name(Path(out), ct)
    return ct, ours, {finding.structure for finding in findings if finding.code == "cut-off"}


def by_name(path, ct):
    return {structure.name: structure for structure in read_structures(path, ct)[0]}


def whole(grid, structures):
    masks = [structure.mask_in(grid.whole) for structure in structures]
    return Upright.of(grid).view(np.any([np.zeros(grid.shape, bool), *masks], axis=0))


def chain(ours, sides):
    return [ours[name] for level in CHAIN for s in sides if (name := f"LN_Neck_{level}_{s}") in ours]


def validation_scans(data):
    return sorted((data / "openkbp" / "validation").glob("*/ct.nii.gz"))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def table(*heads):
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")


def planning_case(data):
    folder = data / "planning-case"
    ct, ours, _ = contoured(folder / "ct")
    clinical, eclipse, pddca = (by_name(folder / name, ct) for name in ("clinical.dcm", "eclipse.dcm", "pddca"))
    pairs = {"Brain": eclipse["Brain"], "SpinalCanal": clinical["SPINAL_CORD"], "OpticChiasm": pddca["Chiasm"]}
    for s in "LR":
        pairs |= {f"Glnd_Submand_{s}": pddca[f"Submandibular_{s}"], f"OpticNrv_{s}": pddca[f"OpticNerve_{s}"]}
    # eclipse.dcm has its lenses' names swapped, so they are paired by where they lie.
    pairs["Lens_R"], pairs["Lens_L"] = sorted((eclipse["Lens_L"], eclipse["Lens_R"]), key=lambda s: s.centre_mm[0])
    table("Structure", "Dice", "Mean distance, mm", "Theirs, cc", "Ours, cc")
    for name, reference in sorted(pairs.items()):
        test = ours[name]
        if name == "SpinalCanal":
            box = (reference.box[0], *test.box[1:])
            test = Structure.from_mask(name, test.grid, test.mask_in(box), box)
        found = agreement(reference, test, MetricSettings())
        volumes = f"{reference.volume_cc:.2f}", f"{test.volume_cc:.2f}"
        row(name, f"{found.dice:.3f}", f"{found.mean_distance_mm:.2f}", *volumes)
    target, levels = whole(ct.scan.grid, [clinical["CTV56"]]), whole(ct.scan.grid, chain(ours, "LR"))
    spanned = target.any(axis=(1, 2))
    print(f"\nLevels II to IVa inside CTV56, on its slices: {target[spanned][levels[spanned]].mean():.1%}")


def validation(data):
    shares, totals = [], []
    for path in validation_scans(data):
        ct, ours, cut = contoured(path)
        grid, drawn = ct.scan.grid, by_name(path.parent, ct)
        treated = whole(grid, [structure for name, structure in drawn.items() if name.startswith("PTV")])
        cord = np.flatnonzero(whole(grid, [drawn["SpinalCord"]]).any(axis=(0, 1))).mean()
        x_mm = (np.arange(treated.shape[2]) - cord) * Upright.of(grid).spacing_mm(grid)[2]
        counts = np.zeros(2)
        for s, sign in (("L", 1), ("R", -1)):
            slices = treated[..., sign * x_mm > BESIDE_MM].sum(axis=(1, 2)) * grid.pixel_area_mm2 >= TREATED_MM2
            levels = whole(grid, chain(ours, s))[slices]
            counts += treated[slices][levels].sum(), levels.sum()
        if counts[1]:
            shares.append(counts[0] / counts[1])
        if all(name in ours and name not in cut for name in ONE_TO_FIVE):
            totals.append(sum(ours[name].volume_cc for name in ONE_TO_FIVE))
    table("Measure", "Scans", "Lowest", "Median", "Highest")
    for title, values in (("II to IVa inside the PTVs, %", 100 * np.array(shares)), ("I to V, cc", totals)):
        print(f"| {title} | {len(values)} | {min(values):.0f} | {np.median(values):.0f} | {max(values):.0f} |")


def readers(data):
    ranges, values = reader_ranges(data / "two-readers"), defaultdict(lambda: defaultdict(list))
    for path in [*sorted((data / "unlabelled").iterdir()), data / "planning-case" / "ct", *validation_scans(data)]:
        _, ours, cut = contoured(path)
        for (name, quantity), value in measures({name: ours[name] for name in ours.keys() - cut}).items():
            if name != "SpinalCanal" or quantity.startswith("top_"):  # the canal's length follows the scan
                is_right = side(name) < 0
                left_value = -value if is_right and "x_from" in quantity else value
                values[mirror_name(name) if is_right else name][quantity].append(left_value)
    table(
        "Organ", "Contours", "Readers, cc", "Our median, cc", "Volumes in range", "Offsets in range", "Medians in range"
    )
    for name, found in values.items():
        inside = {key: within(each, ranges[name, key]) for key, each in found.items()}
        medians = [within(np.median(each), ranges[name, key]) for key, each in found.items()]
        volume = next(key for key in found if key.endswith("volume_cc"))
        least, _, most = ranges[name, volume]
        volumes, offsets = inside.pop(volume), np.concatenate(list(inside.values()))
        row(
            name.removesuffix("_L"),
            len(volumes),
            f"{least:.4g} to {most:.4g}",
            f"{np.median(found[volume]):.4g}",
            f"{volumes.mean():.0%}",
            f"{offsets.mean():.0%}",
            f"{sum(medians)} of {len(medians)}",
        )


def within(values, limits):
    return (limits[0] <= np.array(values)) & (np.array(values) <= limits[2])


def left_out(data):
    ct, ours, _ = contoured(data / "unlabelled" / "HN-HGJ-016")
    labels = as_structures(read_labels(Path(__file__).with_name("left-out.toml"), ct.scan, symmetric=False), ct.scan)
    rows = defaultdict(list)
    for name in SETTINGS.loaded[0][0].atlas.structures:
        found = agreement(labels[name], ours.get(name, Structure.empty(name, ct.scan.grid)), MetricSettings())
        figures = found.volume_test_cc, found.volume_reference_cc, found.dice, found.mean_distance_mm
        rows[name[:-2] if side(name) else name].append(np.array(figures, float))
    table("Structure", "Ours, cc", "Label, cc", "Dice", "Mean distance, mm")
    for name, sides in rows.items():
        ours_cc, label_cc, dice, distance = np.mean(sides, axis=0)
        digits = 2 if label_cc < 1 else 1 if label_cc < 100 else 0
        print(f"| {name} | {ours_cc:.{digits}f} | {label_cc:.{digits}f} | {dice:.2f} | {distance:.1f} |")


if __name__ == "__main__":
    parts = {"planning-case": planning_case, "validation": validation, "readers": readers, "left-out": left_out}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
