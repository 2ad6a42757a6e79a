"""neckline's side of the jobs that are timed within a process. Each prepares its input and returns the work.

Large libraries are imported only by the jobs that need them, or they would count in every peak of memory.
"""

from dataclasses import replace

from neckline.geometry import StructureSet
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.io import ct, structures
from neckline.io.formats import StructureFormat
from neckline.metrics.agreement import agreement
from neckline.report.planes import around, middle_mm, three_planes
from suite.sizes import MARGINS_MM, PROTOCOL, RESAMPLED_MM


def read_ct(inputs, out):
    import neckline.io.dicom_series  # noqa: F401

    return lambda: ct.read_ct(inputs.folder / "ct")


def read_structures(inputs, out):
    scan = ct.read_ct(inputs.folder / "ct")
    return lambda: structures.read_structures(inputs.folder / "clinical.dcm", scan)


def write_structures(inputs, out):
    scan = ct.read_ct(inputs.folder / "ct")
    masks = StructureSet(scan.scan.grid, tuple(_masks(inputs, "clinical")))
    return lambda: structures.write_structures(masks, scan, out, StructureFormat.RTSTRUCT)


def metrics(inputs, out):
    pairs = list(zip(_masks(inputs, "clinical"), _masks(inputs, "test"), strict=True))
    return lambda: [agreement(*pair) for pair in pairs]


def margins(inputs, out):
    from neckline.geometry.distance import box_with_margin, distance_mm

    lesions, widest_mm = [each for part in inputs.kept("tumour") for each in part], max(MARGINS_MM)

    def work():
        for lesion in lesions:
            distances = distance_mm(lesion, box_with_margin(lesion.grid, lesion.box, widest_mm), widest_mm + 2)
            [distances <= margin_mm for margin_mm in MARGINS_MM]

    work()  # loads the compiled loops
    return work


def building_targets(inputs, out):
    from targets import RUNS

    from neckline.targets.case import Case
    from neckline.targets.engine import build
    from neckline.targets.protocol_files import read_protocol
    from neckline.targets.staging import Staging

    given = read_protocol(PROTOCOL), inputs.kept("gtvs"), Staging(RUNS[PROTOCOL][0], 3), inputs.kept("anatomy")
    scan = inputs.scan
    margins(inputs, out)
    return lambda: build(Case(scan, *given))


def resampling(inputs, out):
    scan = inputs.scan
    return lambda: resampled(scan.hu, scan.grid, axial_grid(scan.grid.bounds_mm(), RESAMPLED_MM), AIR_HU)


def pictures(inputs, out):
    scan, drawn = inputs.scan, inputs.kept("clinical")
    return lambda: [three_planes(scan, [each], middle_mm(each), around([each], 15)) for each in drawn]


def _masks(inputs, name):
    return [replace(structure, outlines=None) for structure in inputs.kept(name)]
