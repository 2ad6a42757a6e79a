import base64
import http.client
import json
import threading
from collections import Counter
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from rating_studies import GRID, SOURCES, block, dicom_study, study_folder

from neckline.outcome.errors import RefusedError
from neckline.study.inventory import State, read_inventory
from neckline.study.rating_store import RatingStore
from neckline.web.review import review_app
from neckline.web.server import LocalServer
from neckline.workflows.review import Review
from neckline.workflows.study import study


class Client:
    def __init__(self, url):
        self.address = urlsplit(url)
        self.heard = b""

    def ask(self, path, body=None, **headers):
        with closing(http.client.HTTPConnection(self.address.netloc, timeout=30)) as connection:
            path = path if path.startswith("/") else self.address.path + path
            connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            response.body = response.read()
        self.heard += response.headers.as_bytes() + response.body
        return response

    def cases(self, rater="Ann"):
        return [case["id"] for case in json.loads(self.ask("api/start", {"rater": rater}).body)["cases"]]


@contextmanager
def serving(out, tell_operator=print):
    server = LocalServer(review_app(Review(out), tell_operator))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield Client(server.url)
    finally:
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return study_folder(tmp_path_factory.mktemp("served") / "out")


@pytest.fixture(scope="module")
def client(out):
    with serving(out) as client:
        yield client


@pytest.mark.parametrize("path", ["", "review.js", "api/review"])
def test_nothing_is_served_without_the_token(client, path):
    root = client.address.path
    assert client.address.hostname == "127.0.0.1"
    assert client.ask(path).status == 200
    for wrong in ("/", root[:-2] + "/", root[:-1] + "x/", "/%C3%A9/"):
        assert client.ask(wrong + path).status == 403


def test_another_host_or_origin_is_refused_even_with_the_token(client):
    own, port = client.address.netloc, client.address.port
    assert client.ask("api/start", {"rater": "Ann"}, Origin=f"http://{own}").status == 200
    assert client.ask("", Host=f"localhost:{port}").status == 200
    for host in (f"clinic.example:{port}", f"127.0.0.1.clinic.example:{port}", "127.0.0.1"):
        assert client.ask("", Host=host).status == 403
    for origin in ("http://clinic.example", "null", f"http://127.0.0.1:{port + 1}"):
        assert client.ask("api/start", {"rater": "Ann"}, Origin=origin).status == 403


def test_only_the_applications_own_files_are_served_and_none_is_cached(client):
    assert [client.ask(path).status for path in ("../guard.py", "..%2Fguard.py", "..%5Cguard.py")] == [404] * 3
    headers = client.ask(f"api/cases/{client.cases()[0]}/scan").headers
    assert headers["Cache-Control"] == "no-store"
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_cases_differ_in_nothing_but_their_structure_and_its_voxels(client):
    contours = [json.loads(client.ask(f"api/cases/{case}/contour").body) for case in client.cases()]
    assert len({client.ask(f"api/cases/{case}/scan").body for case in client.cases()}) == 1
    assert sorted(contour["mask_shape"][2] for contour in contours) == [8] * 4 + [9] * 4 + [10] * 4
    for contour in contours:
        expected = block(width=contour["mask_shape"][2]).mask
        assert contour == {
            "structure": "Parotid_L" if contour["structure"] == "Parotid_L" else "Brainstem",
            "scan_shape": list(GRID.shape),
            "spacing_mm": [3, 1, 1],
            "start": [6, 5, 28],
            "mask_shape": list(expected.shape),
            "mask": base64.b64encode(np.packbits(expected)).decode(),
        }
    client.ask("api/review")
    assert not [word for word in (*SOURCES, "P001", "P002", "Doe", "804.5") if word.encode() in client.heard]


def test_the_same_voxels_look_the_same_whatever_their_names_colour_and_points(tmp_path):
    study(dicom_study(tmp_path / "cases", widths=(8, 8, 8)), tmp_path / "out", reference="Expert")
    inventory = read_inventory(tmp_path / "out")
    assert len({len(inventory.structure(each).outlines[0]) for each in inventory.contours}) == len(SOURCES)
    with serving(tmp_path / "out") as client:
        answers = Counter(client.ask(f"api/cases/{case}/contour").body for case in client.cases())
    assert list(answers.values()) == [len(SOURCES)] * len(inventory.structures)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"score": 4, "seconds": 1}, 400),
        ({"score": 0, "seconds": 1}, 400),
        ({"score": True, "seconds": 1}, 400),
        ({"score": 1, "seconds": float("nan")}, 400),
        ({"score": 1, "seconds": 1, "padding": "x" * 5000}, 413),
    ],
)
def test_a_bad_score_is_not_saved(client, out, body, status):
    assert client.ask(f"api/cases/{client.cases()[0]}/score", body).status == status
    assert RatingStore(out).ratings() == []


def test_an_unknown_case_or_a_blank_name_is_refused(client):
    assert client.ask("api/cases/0/score", {"score": 1, "seconds": 1}).status == 404
    assert client.ask("api/start", {"rater": " "}).status == 400


def test_a_port_in_use_is_refused(client, out):
    with pytest.raises(RefusedError, match="--port"):
        LocalServer(review_app(Review(out), print), client.address.port)


def test_the_cause_of_a_failure_reaches_the_operator_only(tmp_path):
    told = []
    with serving(study_folder(tmp_path / "out", 1), told.append) as client:
        (tmp_path / "Doe Jane.nii.gz").unlink()
        assert client.ask(f"api/cases/{client.cases()[0]}/scan").status == 503
    assert "The CT of P001 has moved" in told[0]
    assert b"P001" not in client.heard


def order(out, rater):
    review = Review(out)
    contours = (review.contour(case.id) for case in review.start(rater)[1])
    return [(contour.structure, contour.mask.shape) for contour in contours]


def test_each_rater_of_each_study_has_a_lasting_order_of_their_own(tmp_path):
    first, second = (study_folder(tmp_path / name, 5) for name in ("first", "second"))
    assert order(first, "Ann") == order(first, " ann")
    assert order(second, "Ann") != order(first, "Ann") != order(first, "Bo")
    assert sorted(order(first, "Ann")) == sorted(order(first, "Bo"))


def test_only_drawn_contours_are_offered_on_the_scale_last_used(tmp_path):
    out = study_folder(tmp_path / "out", 1, changes={("P001", "Acme", "Brainstem"): State.EMPTY})
    review = Review(out, 5)
    review.rate(review.start("Ann")[1][0].id, 5, 1)
    assert [case.score for case in Review(out).start("Ann")[1]] == [5, None, None, None, None]
    assert [case.score for case in Review(out, 3).start("Ann")[1]] == [None] * 5


def test_a_structure_whose_name_would_tell_its_source_is_not_offered(tmp_path):
    changes = {("P001", source, "Brainstem"): State.NOT_DRAWN for source in SOURCES[1:]}
    assert [name for name, _ in order(study_folder(tmp_path / "out", 1, changes=changes), "Ann")] == ["Parotid_L"] * 3


def test_a_folder_that_cannot_be_rated_is_refused(tmp_path, out):
    with pytest.raises(RefusedError, match="not the output folder of a study"):
        Review(tmp_path)
    with pytest.raises(RefusedError, match="rated on its CT"):
        Review(study_folder(tmp_path / "out", with_ct=False))
    with pytest.raises(RefusedError, match="no 4-point scale"):
        Review(out, 4)
