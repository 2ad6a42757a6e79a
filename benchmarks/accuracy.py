"""Dice of `neckline contour` against people's contours.

    python benchmarks/accuracy.py DATA [--model FOLDER]

DATA holds the unpacked `openkbp` and `planning-case`. Each scan goes through the whole job, and its contours are read
back from the written files. "Whole" is plain Dice on the scan's grid, and 0 for an organ that was not contoured.
"Drawn slices" leaves out the slices on which the reference has no contour of that organ.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.geometry.upright import Upright
from neckline.io.cases import find_cases
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.workflows.contour import Settings, contour


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def scores(ct_path, reference_path, settings):
    ct, matcher = read_ct(ct_path), NameMatcher()
    grid = ct.scan.grid
    with tempfile.TemporaryDirectory() as out:
        contour(ct_path, Path(out), settings)
        ours = read_structures(Path(out), ct)[0]
    for reference in read_structures(reference_path, ct)[0]:
        name = matcher.match(reference.name)
        if name in settings.loaded[0][0].description.names:
            truth = Upright.of(grid).view(reference.mask_in(grid.whole))
            found = Upright.of(grid).view(ours[name].mask_in(grid.whole)) if name in ours else np.zeros_like(truth)
            drawn = truth.any(axis=(1, 2))
            yield name, (dice(truth, found), dice(truth[drawn], found[drawn]))


def show(title, cases, settings):
    rows = defaultdict(list)
    for ct, reference in cases:
        for name, pair in scores(ct, reference, settings):
            rows["Parotids" if name.startswith("Parotid") else name].append(pair)
    print(f"\n{title}\n\n| Structure | Contours | Whole: mean | Median | Lowest | Drawn slices: mean |\n{'|---' * 6}|")
    for name, pairs in sorted(rows.items()):
        whole, drawn = np.transpose(pairs)
        print(
            f"| {name} | {len(whole)} | {whole.mean():.3f} | {np.median(whole):.3f} | {whole.min():.2f} "
            f"| {drawn.mean():.3f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="built-in")
    arguments = parser.parse_args()
    settings, planning = Settings([arguments.model]), arguments.data / "planning-case"
    validation = find_cases(arguments.data / "openkbp" / "validation")
    show("OpenKBP validation", [(case.ct, case.structures) for case in validation], settings)
    show("Planning case against PDDCA", [(planning / "ct", planning / "pddca")], settings)


if __name__ == "__main__":
    main()
