"""What Windows does otherwise, as far as Linux can act it out."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from neckline.io.files import walk
from neckline.outcome.errors import RefusedError
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result


def test_redirected_output_is_utf_8_whatever_the_code_page():
    command = [sys.executable, "-m", "neckline", "names", "左侧腮腺", "Rückenmark"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert run.stdout.decode().splitlines() == ["左侧腮腺\tParotid_L", "Rückenmark\tSpinalCord"], run.stderr


def test_the_recycle_bin_and_other_system_files_are_no_input(tmp_path):
    names = ["$RECYCLE.BIN/old.dcm", "System Volume Information/log", "ct/Thumbs.db", "desktop.ini", "ct/1.dcm"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(walk(tmp_path)) == [tmp_path / "ct" / "1.dcm"]


def test_a_result_that_is_open_in_a_spreadsheet_stays_whole_and_the_message_says_to_close_it(tmp_path, monkeypatch):
    def write(text):
        with whole_result(tmp_path / "out", overwrite=True) as folder:
            (folder / "study.xlsx").write_text(text)
            RunRecord("study").write(folder)

    def rename(path, target, rename=Path.rename):
        if path == tmp_path / "out" / "study.xlsx":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return rename(path, target)

    write("first")
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(RefusedError, match="Close any of its files"):
        write("second")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["run.json", "study.xlsx"]
    assert (tmp_path / "out" / "study.xlsx").read_text() == "first"
