"""The main jobs, on a built-in patient and with the built-in model alone."""

from pathlib import Path

from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.rtstruct_writing import write_rtstruct
from neckline.models.bundle import BUILT_IN
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RECORD_NAME, RunRecord
from neckline.outcome.whole import whole_result
from neckline.workflows.contour import Contoured, Settings, contour_into
from neckline.workflows.demo_tumour import LABEL, demo_tumour
from neckline.workflows.targets import Request, targets_into

DEMO_PATIENT = Path(__file__).parent / "data" / "population-average.nii.gz"
_CASE = Request("hn001", t_category=3, n_category=1, ene="no", invaded=["clivus"])


def demo(out: Path, *, overwrite: bool = False, progress: Progress = silent) -> Contoured:
    """Write the demo patient to `out/ct` as a DICOM series, and contour that series into `out`.

    A made-up tumour goes to `out/gtv.dcm`, and its targets to `out/targets`.
    """
    with whole_result(Path(out), overwrite=overwrite) as folder:
        progress("Writing the demo patient", 0)
        write_ct_series(
            read_ct(DEMO_PATIENT).scan,
            folder / "ct",
            patient_name="Demo^Population average",
            patient_id="neckline-demo",
            description="Average of OpenKBP scans, not a person",
        )
        record = RunRecord("demo")
        contoured = contour_into(folder, folder / "ct", Settings([BUILT_IN.name]), record, part_of(progress, 0, 0.45))
        with record.timed("targets"):
            _targets_into(folder, part_of(progress, 0.45, 1))
        # Written again, since --overwrite replaces only the files that it lists.
        (folder / RECORD_NAME).unlink()
        record.write(folder)
        return contoured


def _targets_into(folder: Path, progress: Progress) -> None:
    """From the GTVs alone, as in a clinic. The first run's contours would save little: they lack the skull base."""
    ct, gtvs = read_ct(folder / "ct"), folder / "gtv.dcm"
    assert ct.dicom is not None
    write_rtstruct(demo_tumour(ct.scan.grid), ct.dicom, gtvs, LABEL, False)
    (folder / "targets").mkdir()
    settings = Settings([BUILT_IN.name], structures=gtvs)
    targets_into(folder / "targets", folder / "ct", _CASE, settings, RunRecord("demo"), progress)
