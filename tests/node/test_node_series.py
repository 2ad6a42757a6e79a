"""When a series is complete, and what becomes of one that was not."""

import logging
import time

import pydicom
import pytest
from io_phantoms import edit, multi_frame, validation_errors
from node_support import associate, at_rest, results, send, series, states, until

from neckline.node.jobs import State


def test_a_series_over_many_associations_gives_one_result_with_its_problems(start, tmp_path, program):
    node = start(quiet_seconds=1)
    assert [send(node, [path]) for path in series(tmp_path / "ct", 6)] == [[0]] * 6
    (job,) = at_rest(node)
    name = f"RS.{job.result_uid}"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{name}.dcm", f"{name}.html"]
    description = results(tmp_path / "out")["neckline"].StructureSetDescription
    assert "Made from 6 CT slices" in description and "Problem: The hook is made up." in description
    assert not validation_errors(program("dciodvfy"), tmp_path / "out" / f"{name}.dcm")


def test_an_open_association_outlasts_the_quiet_period(start, tmp_path):
    node, paths = start(broken_off_seconds=0.1), series(tmp_path / "ct")
    association = associate(node)
    for path in paths:
        association.send_c_store(path)
        time.sleep(0.5 * (path == paths[5]))
    association.release()
    assert states(node) == ["contour done"]


def test_a_gap_holds_the_series_until_the_rest_comes(start, tmp_path):
    node, paths = start(), series(tmp_path / "ct", 10)
    send(node, paths[:4] + paths[5:])
    (job,) = at_rest(node)
    assert job.state is State.HELD and "widest gap is 5.0 mm" in job.cause
    send(node, paths[4:5])
    assert states(node) == ["contour withdrawn", "contour done"]
    assert list(results(tmp_path / "out")) == ["neckline"]


def test_neighbouring_gaps_are_told_from_a_change_of_spacing(start, tmp_path):
    node, paths = start(), series(tmp_path / "ct", 10)
    send(node, paths[:4] + paths[5:6] + paths[7:])
    send(node, series(tmp_path / "uneven", heights=[0, 2.5, 5, 7.5, 12.5, 17.5, 20, 22.5]))
    assert states(node) == ["contour held", "contour done"]
    node.queue.retry(1)
    assert states(node) == ["contour done"] * 2
    assert "Slices seem to be missing" in results(tmp_path / "out")["CHECK SCAN"].StructureSetDescription


@pytest.mark.parametrize(("late", "labels"), [(6, {"neckline v2"}), (7, set())])
def test_late_slices_withdraw_a_result_even_if_none_can_replace_it(start, tmp_path, program, late, labels):
    node, paths = start(), series(tmp_path / "ct", 10)
    send(node, paths[:6])
    at_rest(node)
    send(node, paths[late:])
    assert states(node) == ["contour withdrawn", "contour done" if labels else "contour held", "notice done"]
    sent = results(tmp_path / "out")
    assert sent.keys() == {"neckline", "WITHDRAWN"} | labels
    notice = sent["WITHDRAWN"]
    assert notice.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID == sent["neckline"].SOPInstanceUID
    assert "made from 6 CT slices" in notice.StructureSetDescription and notice.PatientID == "P123"
    assert not validation_errors(program("dciodvfy"), notice.filename)


def test_an_outdated_result_that_had_not_left_never_does(start, tmp_path):
    node, paths = start(), series(tmp_path / "ct", 10)
    (tmp_path / "out").rmdir()
    send(node, paths[:6])
    until(lambda: [job for job in node.queue.jobs() if "does not exist" in job.cause])
    send(node, paths[6:])
    (tmp_path / "out").mkdir()
    assert states(node) == ["contour withdrawn", "contour done"]
    assert "Made from 10" in results(tmp_path / "out")["neckline"].StructureSetDescription


def test_a_transfer_that_broke_off_is_marked_in_the_result(start, tmp_path):
    node = start(broken_off_seconds=0.3)
    association = associate(node)
    for path in series(tmp_path / "ct")[:6]:
        association.send_c_store(path)
    association.abort()
    assert "broken off" in at_rest(node)[0].cause
    assert list(results(tmp_path / "out")) == ["CHECK SCAN"]


def test_a_repeat_gives_nothing_and_a_change_is_noticed(start, tmp_path):
    node, paths = start(), series(tmp_path / "ct")
    for _ in range(2):
        send(node, paths)
        assert states(node) == ["contour done"]
    edit(paths, InstitutionName="Added by an archive")
    send(node, paths)
    assert states(node) == ["contour done", "contour ignored"]
    edit(paths[3:4], PixelData=pydicom.dcmread(paths[0]).PixelData)
    send(node, paths)
    assert states(node) == ["contour withdrawn", "contour ignored", "contour done", "notice done"]


def test_rules_choose_template_and_destination_and_scouts_are_ignored(start, tmp_path):
    (tmp_path / "other").mkdir()
    node = start("""
        [[rules]]
        name = 'bone'
        match = { SeriesDescription = ['*\t [b70]*', 'lung'] }
        ignore = true
        [[rules]]
        name = 'research'
        caller = 'pacs'
        template = 'Trial.toml'
        send_to = ['other']
        [[rules]]
        name = 'neck'
        match = { SeriesDescription = 'NECK*', Rows = 14 }
        send_to = ['out']
        [[destinations]]
        name = 'other'
        folder = 'other'""")
    send(node, series(tmp_path / "bone", 5, SeriesDescription="Neck [B70]"))
    send(node, series(tmp_path / "pelvis", 5, SeriesDescription="Pelvis"))
    send(node, series(tmp_path / "scout", 5, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    send(node, series(tmp_path / "few", 2))
    coronal = series(tmp_path / "coronal", 5, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    for number, path in enumerate(coronal):
        edit([path], ImagePositionPatient=[0, number, 0])
    send(node, coronal)
    send(node, series(tmp_path / "trial", 5), calling="PACS")
    send(node, [multi_frame(series(tmp_path / "enhanced"), tmp_path / "enhanced.dcm")])
    jobs = at_rest(node)
    assert [job.state for job in jobs] == [State.IGNORED] * 5 + [State.DONE] * 2
    for job, cause in zip(jobs, ["'bone' ignores", "No rule", "localiser", "too few", "reformat"], strict=False):
        assert cause in job.cause
    drawn = [results(tmp_path / name)["neckline"].StructureSetROISequence[0].ROIName for name in ("other", "out")]
    assert drawn == ["Trial", "Brainstem"]


def test_bad_series_fail_alone_and_name_no_patient(start, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG, "neckline")
    node = start()
    for description in ("crash", "refuse", "damaged", "Neck"):
        paths = series(tmp_path / description, 5, SeriesDescription=description)
        edit(paths[2:3] if description == "damaged" else [], PixelData=b"00")
        send(node, paths)
    jobs = at_rest(node)
    assert [(job.state, job.starts) for job in jobs] == [("failed", 2), ("failed", 1), ("failed", 1), ("done", 1)]
    assert "crashed" in jobs[0].cause and "named GTV …" in jobs[1].cause and "damaged" in jobs[2].cause
    assert "named GTV …" in caplog.text
    assert not [word for word in ("Doe", "Jane", "P123") if word in caplog.text + "".join(capfd.readouterr())]
    (tmp_path / "mended").touch()
    node.queue.retry(2)
    node.queue.dismiss(3)
    assert states(node) == ["contour failed", "contour done", "contour ignored", "contour done"]
