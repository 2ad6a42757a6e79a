import pytest

from neckline.outcome.errors import RefusedError
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result


def write(out, *names, **options):
    with whole_result(out, **options) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text("ours")
        RunRecord("test").write(folder)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_failed_run_leaves_nothing_and_keeps_the_earlier_result(tmp_path):
    write(tmp_path / "old", "a.txt")
    for out in (tmp_path / "new" / "deep", tmp_path / "old"):
        with pytest.raises(KeyboardInterrupt), whole_result(out, overwrite=True) as folder:
            (folder / "b.txt").write_text("half")
            raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.txt", "old", "run.json"]


def test_an_earlier_result_needs_overwrite_and_then_goes_whole(tmp_path):
    write(tmp_path, "structures/a.txt")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RefusedError, match="--overwrite"):
        write(tmp_path, "b.txt")
    write(tmp_path, "b.txt", overwrite=True)
    assert files(tmp_path) == ["b.txt", "notes.txt", "run.json"]


@pytest.mark.parametrize("earlier", [False, True])
def test_somebody_elses_files_are_never_replaced(tmp_path, earlier):
    if earlier:
        write(tmp_path, "structures/a.txt")
    (tmp_path / "structures").mkdir(exist_ok=True)
    (tmp_path / "structures" / "drawn.txt").write_text("mine")
    with pytest.raises(RefusedError, match="did not write"):
        write(tmp_path, "structures/a.txt", overwrite=True)
    assert (tmp_path / "structures" / "drawn.txt").read_text() == "mine"


@pytest.mark.parametrize("source", [".", "ct", "ct/slice"])
def test_an_input_is_never_replaced(tmp_path, source):
    write(tmp_path, "ct/slice")
    with pytest.raises(RefusedError, match="also an input"):
        write(tmp_path, "b.txt", overwrite=True, inputs=[tmp_path / source])
    assert files(tmp_path) == ["ct/slice", "run.json"]
