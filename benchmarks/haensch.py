"""The experiments of Hänsch et al. 2019 on OpenKBP's parotids, at a size that two CPU cores allow.

    python benchmarks/haensch.py DATA [--minutes M] [--work FOLDER]

DATA holds `openkbp`. Seven models are trained on `train` for M minutes each, of which each of the three views gets a
third. The recipe is `haensch-2019` with coarser voxels, as OpenKBP's are about 4 x 4 x 2.5 mm, with smaller patches and
with a higher learning rate. The networks therefore see three times as far in the plane as the paper's do.

Each model runs once over each whole scan of `validation`, without the checks of place and side that `neckline contour`
adds. As in the paper, its output is cut at 0.5 and moved to the scan by nearest neighbour. "In the region" keeps what
lies within 20 mm of the reference's box. Finished models and their scores are kept in the work folder.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from neckline.anatomy.body import patient_only, rough_body
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure
from neckline.geometry.morphology import pieces
from neckline.geometry.resample import resampled
from neckline.metrics.agreement import agreement
from neckline.models.bundle import DESCRIPTION_NAME, read_bundle
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import silent
from neckline.segment.predict import predict
from neckline.study.statistics import wilcoxon
from neckline.train.cases import read_cases
from neckline.train.figures import Table
from neckline.train.organs import trained, write_bundle
from neckline.train.recipe import read_recipe
from neckline.train.scoring import dice
from neckline.train.sources import find_sources
from neckline.train.splits import share_of

PAPER = read_recipe("haensch-2019")
SMALL = replace(PAPER.stages[0], spacing_mm=(3, 3.5, 3.5), patch=(24, 24, 24), batch=4, learning_rate=0.01, steps=10**5)
FLAT = replace(SMALL, patch=(40, 40, 40), batch=16, design="axial")
STAGES = {
    "axial, region": replace(FLAT, sampling="region"),
    "axial, whole": FLAT,
    "three-view, region": replace(FLAT, design="three-view", sampling="region"),
    "3d, region": replace(SMALL, sampling="region"),
    "3d, whole": SMALL,
}
CURVE_PATIENTS = (25, 75)  # the paper's 50 and 150 glands
# The paper's own three, and where it scored each.
DESIGNS = {"axial, region": "region", "three-view, region": "whole", "3d, whole": "whole"}


def sources(folder):
    return find_sources(folder, PAPER.structures, NameMatcher())


@cache
def training_cases(folder):
    return read_cases(sources(folder), replace(PAPER, stages=(SMALL,)), silent)


@cache
def validation_cases(folder, count):
    cases = [source.read() for source in sources(folder)[:count]]
    return [(case, patient_only(case.scan, rough_body(case.scan))) for case in cases if case.organs]


def largest(mask):
    labels, sizes = pieces(mask, diagonal=True)
    return labels == sizes.argmax() if mask.any() else mask


def gland_scores(reference, mask, place):
    grid, scores = reference.grid, {}
    region = grid.box_around(reference.bounds_mm() + np.array([[-1], [1]]) * SMALL.region_mm)
    for where, box in (("region", region), ("whole", grid.whole)):
        before, after = (Structure.from_mask("", grid, each, box) for each in (mask[box], largest(mask[box])))
        scores |= {f"{where} before": dice(reference, before), f"{where} after": dice(reference, after)}
        if where == place and not after.is_empty:
            scores["signed_mm"] = agreement(reference, after).signed_distance_mm
    return scores


def scored(bundle, cases, place):
    glands = []
    for number, (case, patient) in enumerate(cases):
        found = predict(patient, patient.grid.bounds_mm(), bundle, stage=0)
        for name, probability in zip(bundle.description.names, found.probabilities, strict=True):
            if name in case.organs:
                mask = resampled(probability > 0.5, found.grid, case.scan.grid, 0, interpolation="nearest") > 0.5
                glands.append({"case": number, **gland_scores(case.organs[name], mask, place)})
    return glands


def run(label, patients, options, work):
    """`patients` is None for all of them."""
    folder = work / f"{label.replace(', ', '-')}-{patients or 'all'}-{options.minutes:g}-min"
    effort_file, scores_file = folder / "effort.json", folder / f"scores-{options.cases or 'all'}.json"
    start = time.perf_counter()
    if not effort_file.exists():
        read = training_cases(options.data / "openkbp" / "train")
        pack, count = replace(read.pack, recipe=replace(read.pack.recipe, stages=(STAGES[label],))), len(read.sources)
        if patients:
            pack, count = share_of(pack, [source.patient for source in read.sources], (patients - 0.5) / count)
        try:
            results = trained(pack, folder / "training", options.minutes, False, silent)
            write_bundle(folder, "parotids", pack, results)
        except RefusedError as error:  # a run that stops early counts as drawing nothing
            print(f"{folder.name}: {error}", file=sys.stderr)
            results = []
        effort_file.write_text(json.dumps({"patients": count, "steps": [effort.steps for _, effort in results]}))
    middle = time.perf_counter()
    if not scores_file.exists():
        cases = validation_cases(options.data / "openkbp" / "validation", options.cases)
        if (folder / DESCRIPTION_NAME).exists():
            glands = scored(read_bundle(folder), cases, DESIGNS.get(label))
        else:
            glands = [{"case": number} for number, (case, _) in enumerate(cases) for _ in case.organs]
        scores_file.write_text(json.dumps(glands))
    print(
        f"{folder.name}: training {middle - start:.0f} s, scoring {time.perf_counter() - middle:.0f} s", file=sys.stderr
    )
    return json.loads(effort_file.read_text()) | {"glands": json.loads(scores_file.read_text())}


def column(result, key):
    return np.array([gland.get(key, 0) for gland in result["glands"]])


def median(result, key):
    return f"{np.median(column(result, key)):.3f}"


def p_value(first, first_key, second, second_key):
    """By patient, since two glands of one are not independent."""
    cases, differences = column(first, "case"), column(first, first_key) - column(second, second_key)
    return f"{wilcoxon(np.array([differences[cases == case].mean() for case in np.unique(cases)])).p:.2g}"


def show(title, columns, rows):
    print(f"\n### {title}\n", *Table(columns, [list(map(str, row)) for row in rows]).markdown(), sep="\n")


def show_designs(results):
    rows, volume = [], results["3d, whole"]
    for label, place in DESIGNS.items():
        result, key = results[label], f"{place} after"
        signed = np.array([gland["signed_mm"] for gland in result["glands"] if "signed_mm" in gland])
        spread = "{:+.2f} ({:+.2f} to {:+.2f})".format(*np.percentile(signed, [50, 25, 75])) if len(signed) else "-"
        against = "-" if result is volume else p_value(result, key, volume, "whole after")
        steps = " + ".join(map(str, result["steps"]))
        rows.append(
            [label, steps, place, median(result, key), against, spread, f"{(signed < 0).sum()} of {len(signed)}"]
        )
    columns = "Design, sampling", "Steps", "Scored on", "Median Dice", "p against 3d"
    show("Three designs, after largest component", (*columns, "Signed distance, mm (quartiles)", "Too small"), rows)


def show_sampling(results):
    keys = [f"{place} {when}" for place in ("region", "whole") for when in ("before", "after")]
    rows = [
        [label, *(median(result, key) for key in keys), (column(result, "whole after") == 0).sum()]
        for label, result in results.items()
    ]
    columns = "Design, sampling", "In the region, before", "after", "Whole scan, before", "after", "Dice 0 after"
    show("Median Dice before and after largest component", columns, rows)


def show_curve(curve):
    key, rows = "whole after", []
    for fewer, result in zip([None, *curve], curve, strict=False):
        against = p_value(result, key, fewer, key) if fewer else "-"
        rows.append([result["patients"], median(result, key), f"{column(result, key).mean():.3f}", against])
    show("Learning curve of 3d, whole", ("Patients", "Median Dice", "Mean Dice", "p against the row above"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=1.75, help="of training, per model")
    parser.add_argument("--cases", type=int, help="score only the first so many scans")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "neckline-haensch")
    options = parser.parse_args()
    results = {label: run(label, None, options, options.work) for label in STAGES}
    curve = [*(run("3d, whole", count, options, options.work) for count in CURVE_PATIENTS), results["3d, whole"]]
    cases = column(curve[-1], "case")
    print(f"{len(cases)} glands of {len(set(cases))} patients; {options.minutes:g} minutes of training per model.")
    show_designs(results)
    show_sampling(results)
    show_curve(curve)


if __name__ == "__main__":
    main()
