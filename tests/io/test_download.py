import random

import pytest
from local_server import serving

from neckline.io.download import bytes_at_hand, check_address, download
from neckline.outcome.errors import RefusedError

DATA, OTHER = (random.Random(seed).randbytes(5000) for seed in (0, 1))


@pytest.fixture
def server():
    with serving() as server:
        server.files["a.zip"] = DATA
        yield server


def fetched(server, folder, name="a.zip", expected_bytes=5000):
    download(server.address(name), folder / "a.zip", expected_bytes)
    assert [path.name for path in folder.iterdir()] == ["a.zip"]
    return (folder / "a.zip").read_bytes()


def break_off(server, folder, after=2000):
    server.cuts = [after, 0, 0, 0]
    with pytest.raises(RefusedError, match="again to resume"):
        fetched(server, folder)
    assert not (folder / "a.zip").exists()
    server.requests.clear()


def test_a_transfer_that_keeps_breaking_goes_on_while_it_gains(server, tmp_path):
    server.cuts = [1000] * 4
    assert fetched(server, tmp_path) == DATA
    assert [asked for _, asked in server.requests] == [None, *(f"bytes={n}000-" for n in (1, 2, 3, 4))]


def test_a_later_call_resumes_also_through_a_redirect(server, tmp_path):
    server.files["stored"], server.redirects["a.zip"] = DATA, "/stored"
    break_off(server, tmp_path)
    assert bytes_at_hand(tmp_path / "a.zip") == 2000
    assert fetched(server, tmp_path) == DATA
    assert server.requests == [("a.zip", "bytes=2000-"), ("stored", "bytes=2000-")]


def test_a_server_that_ignores_the_range_gives_the_file_once(server, tmp_path):
    break_off(server, tmp_path)
    server.knows_ranges = False
    assert fetched(server, tmp_path) == DATA


@pytest.mark.parametrize("new", [OTHER, OTHER[:1500]])
@pytest.mark.parametrize("lacking", ["nothing", "knows_if_range", "sends_tags"])
def test_halves_of_two_versions_are_never_joined(server, tmp_path, lacking, new):
    setattr(server, lacking, False)
    break_off(server, tmp_path)
    server.files["a.zip"] = new
    assert fetched(server, tmp_path) == new


def test_a_file_far_larger_than_listed_is_not_fetched(server, tmp_path):
    with pytest.raises(RefusedError, match="far larger"):
        fetched(server, tmp_path, expected_bytes=1000)
    assert bytes_at_hand(tmp_path / "a.zip") == 0


def test_a_missing_file_and_endless_redirects_are_refused(server, tmp_path):
    server.redirects["loop"] = "/loop"
    for name, code in (("none", 404), ("loop", 302)):
        with pytest.raises(RefusedError, match=f"answered {code}.*--from"):
            fetched(server, tmp_path, name)


def test_a_redirect_to_another_scheme_is_not_followed(server, tmp_path):
    server.redirects["moved"] = server.address("a.zip").replace("http", "ftp")
    with pytest.raises(RefusedError, match="redirected to an address without https"):
        fetched(server, tmp_path, "moved")


def test_plain_http_is_for_this_computer_alone():
    """Only text is examined here."""
    for address in ("https://models.invalid/a.zip", "http://localhost/a.zip", "http://[::1]/a.zip"):
        check_address(address)
    for address, referrer in (
        ("http://models.invalid/a.zip", None),
        ("http://127.0.0.1.invalid/a.zip", None),
        ("http://localhost@models.invalid/a.zip", None),
        ("file:///a.zip", None),
        ("http://models.invalid/a.zip", "https://models.invalid/a.zip"),
        ("http://localhost/a.zip", "https://models.invalid/a.zip"),
    ):
        with pytest.raises(RefusedError, match="without https"):
            check_address(address, referrer)
