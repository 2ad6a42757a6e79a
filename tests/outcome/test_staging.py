import subprocess
import sys

import pytest

from neckline.outcome.record import RunRecord
from neckline.outcome.staging import clear_staging
from neckline.outcome.whole import whole_result

KILLED = """
import os, sys
from pathlib import Path
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
moves = iter(range(99))
sys.addaudithook(lambda event, _: event == "os.rename" and next(moves) == int(sys.argv[2]) and os._exit(9))
with whole_result(Path(sys.argv[1]), overwrite=True) as folder:
    for name in ("both", "later"):
        (folder / name).write_text("new")
    RunRecord("new").write(folder)
"""


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("moves", range(6))
def test_a_run_killed_while_it_replaces_a_result_leaves_the_earlier_one(tmp_path, moves):
    with whole_result(tmp_path) as folder:
        for name in ("both", "earlier"):
            (folder / name).write_text("old")
        RunRecord("old").write(folder)
    before = contents(tmp_path)
    assert subprocess.run([sys.executable, "-B", "-c", KILLED, tmp_path, str(moves)]).returncode == 9
    assert contents(tmp_path) != before
    clear_staging(tmp_path)
    assert contents(tmp_path) == before


def test_a_live_run_and_a_users_folder_are_left_alone(tmp_path):
    (tmp_path / ".neckline-notes" / "new").mkdir(parents=True)
    with whole_result(tmp_path / "out") as folder:
        (folder / "a").write_text("half")
        clear_staging(tmp_path)
    assert (contents(tmp_path / "out"), (tmp_path / ".neckline-notes" / "new").exists()) == ({"a": "half"}, True)
