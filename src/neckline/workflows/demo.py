"""The main job, on a built-in patient."""

from pathlib import Path

from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.outcome.progress import Progress, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.workflows.contour import Contoured, Settings, contour_into

DEMO_PATIENT = Path(__file__).parent / "data" / "population-average.nii.gz"


def demo(out: Path, *, overwrite: bool = False, progress: Progress = silent) -> Contoured:
    """Write the demo patient to `out/ct` as a DICOM series, and contour that series into `out`."""
    with whole_result(Path(out), overwrite=overwrite) as folder:
        progress("Writing the demo patient", 0)
        write_ct_series(
            read_ct(DEMO_PATIENT).scan,
            folder / "ct",
            patient_name="Demo^Population average",
            patient_id="neckline-demo",
            description="Average of OpenKBP scans, not a person",
        )
        return contour_into(folder, folder / "ct", Settings(), RunRecord("demo"), progress)
