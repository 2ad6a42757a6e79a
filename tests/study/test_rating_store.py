import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from rating_studies import study_folder

from neckline.outcome.errors import RefusedError
from neckline.study.rating_store import ContourKey, Rating, RatingStore

KEY = ContourKey("P001", "Acme", "Brainstem", "a1")
KILLED_WHILE_WRITING = """
import os, sys
from pathlib import Path
from neckline.study.rating_store import RatingStore
with RatingStore(Path(sys.argv[1]))._transaction() as database:
    database.execute("PRAGMA cache_size = 1")
    database.execute("UPDATE ratings SET score = 1")
    database.execute("INSERT INTO shuffle VALUES (zeroblob(1000000))")
    os._exit(9)
"""


@pytest.fixture
def out(tmp_path):
    return study_folder(tmp_path / "out", patients=1)


def test_a_second_look_replaces_the_score_and_adds_its_time(out):
    name = "O'Brien\"; DROP TABLE ratings; --"
    RatingStore(out).save([Rating(name, 3, KEY, 1, 4.0)])
    RatingStore(out).save([Rating(name, 3, KEY, 3, 2.5), Rating(name, 5, KEY, 5)])
    assert RatingStore(out).ratings() == [Rating(name, 3, KEY, 3, 6.5), Rating(name, 5, KEY, 5)]


def test_a_process_that_dies_while_writing_leaves_the_earlier_ratings(out):
    RatingStore(out).save([Rating("Ann", 3, KEY, 3)])
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, out], check=False).returncode == 9
    assert (out / "private" / "ratings.sqlite").stat().st_size > 500_000, "the unfinished write reached the file"
    assert RatingStore(out).ratings() == [Rating("Ann", 3, KEY, 3)]


def test_a_batch_is_saved_whole_or_not_at_all(out):
    with pytest.raises(RefusedError):
        RatingStore(out).save([Rating("Ann", 3, KEY, 3), Rating("Bo", 3, KEY, 4)])
    assert RatingStore(out).ratings() == []


def test_reading_creates_no_file_and_writing_a_private_one(out):
    path = out / "private" / "ratings.sqlite"
    assert (RatingStore(out).ratings(), path.exists()) == ([], False)
    RatingStore(out).save([Rating("Ann", 3, KEY, 3)])
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_a_newer_or_damaged_store_is_refused_and_left_alone(out):
    path = out / "private" / "ratings.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(RefusedError, match="format 2"):
        RatingStore(out).ratings()
    path.write_bytes(b"damaged" * 100)
    with pytest.raises(RefusedError, match="restore a copy"):
        RatingStore(out).save([Rating("Ann", 3, KEY, 3)])
    assert path.read_bytes() == b"damaged" * 100
