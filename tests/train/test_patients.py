import numpy as np
from training_phantoms import phantom, write_case, write_recipe

from neckline.geometry import Scan
from neckline.geometry.regrid import turned
from neckline.io.ct import write_scan
from neckline.outcome.progress import silent
from neckline.workflows.train_preparing import Choices, prepared


def test_a_replan_and_a_copy_in_a_plain_folder_share_their_patients_fold(tmp_path):
    for name, seed in {"a": 0, "a_replan2": 1, "b": 2, "c": 2, "d": 3}.items():
        write_case(tmp_path / "cases" / name, *phantom(seed))
    scan = phantom(2)[0]
    write_scan(Scan(np.flip(scan.hu, 0), turned(scan.grid, (0, 1, 2), [0])), tmp_path / "cases/c/ct.nii.gz")
    ready = prepared(tmp_path / "cases", Choices(write_recipe(tmp_path, 1), folds=3), silent)
    a, replan, b, copy, d = (case.fold for case in ready.pack.cases)
    assert (a, b) == (replan, copy) and {a, b, d} == {0, 1, 2}
    assert [source.patient for source in ready.sources] == ["1", "1", "3", "3", "5"]
    assert [finding.code for finding in ready.findings] == ["same-patient"] * 2
