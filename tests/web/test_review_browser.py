import re
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from browsing import chromium
from playwright.sync_api import expect
from rating_studies import SOURCES, dicom_study, scores_row, study_folder

from neckline.study.rating_store import RatingStore
from neckline.workflows.study import study

# The box around the contour's colour in each plane, and the grey at its middle, in pixels of the canvas.
SEEN = """async () => {
  await new Promise(requestAnimationFrame);
  return [...document.querySelectorAll("#planes canvas")].map((canvas) => {
    const { width, height } = canvas, { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const box = (wanted) => {
      const xs = [], ys = [];
      for (let at = 0; at < width * height; at++) {
        if (wanted(...data.subarray(4 * at, 4 * at + 4))) xs.push(at % width), ys.push(Math.floor(at / width));
      }
      const [least, most] = [Math.min, Math.max].map((pick) => (values) => values.reduce((a, b) => pick(a, b)));
      return xs.length ? [least(xs), least(ys), most(xs), most(ys)] : null;
    };
    return {
      contour: box((r, g, b, a) => a > 200 && r > b + 80),
      bright: box((r, g, b, a) => a > 200 && r === b && r > 150),
      scan: box((r, g, b, a) => a > 200 && r === b),
    };
  });
}"""


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program) as launched:
        yield launched


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1100, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert faults == []


@contextmanager
def running(out, *options):
    """Yield the link that the command prints. It ends by a kill, never by a clean stop."""
    command = [sys.executable, "-m", "neckline", "review", out, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.strip() for line in process.stdout if "http://" in line)
        finally:
            process.kill()


def wait_for(page, state, position=""):
    expect(page.locator("#position")).to_contain_text(position, timeout=30_000)
    expect(page.locator("body")).to_have_attribute("data-state", state, timeout=30_000)


def begin(page, rater):
    page.get_by_label("Your name").fill(rater)
    page.keyboard.press("Enter")
    wait_for(page, "ready", "case 1 ")


def score_by_eye(page):
    """3 for a contour that fits the bright block, and one less for each millimetre beyond it."""
    axial = page.evaluate(SEEN)[0]
    left, top, right, bottom = axial["contour"]
    return 3 - round(8 * (right - left) / (bottom - top) - 8)


def rate(page, positions):
    for position in positions:
        wait_for(page, "ready", f"case {position} ")
        page.keyboard.press(str(score_by_eye(page)))


def test_a_study_is_rated_from_start_to_finish_across_a_kill(tmp_path, page):
    cases, out = dicom_study(tmp_path / "cases"), tmp_path / "out"
    requests, finished, heard = [], [], []
    study(cases, out, reference="Expert")
    page.on("request", lambda request: requests.append(request.url))
    page.on("requestfinished", lambda request: finished.append(request))

    def listen():
        """Before the page is left, which takes the answers with it."""
        while finished:
            if (response := finished.pop().response()).status != 204:
                heard.append(response.body())

    with running(out) as first:
        page.goto(first)
        begin(page, "Ann")
        rate(page, [1, 2, 3])
        wait_for(page, "ready", "case 4 ")
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    assert len(RatingStore(out).ratings()) == 3

    with running(out) as second:
        listen()
        page.goto(second)
        page.get_by_role("button", name="Carry on as Ann").click()
        rate(page, [4, 5, 6])
        wait_for(page, "done")
        listen()
        page.get_by_role("button", name="Next rater").click()
        expect(page.get_by_role("button", name="Carry on as Ann")).to_be_visible()
        begin(page, "<b>Bo")
        rate(page, range(1, 7))
        wait_for(page, "done", "<b>Bo")
        listen()

    assert [scores_row(out, source)["mean_score"] for source in SOURCES] == [3, 2, 1]
    assert Counter(each.rater for each in RatingStore(out).ratings() if each.seconds > 0) == {"Ann": 6, "<b>Bo": 6}
    assert first != second
    assert all(url.startswith((first, second)) for url in requests)
    assert len(heard) > 30
    assert not re.search("|".join([*SOURCES, "P001", "P123", "Doe", "Lt Parotid"]).encode(), b"".join(heard))

    study(cases, out, reference="Expert", overwrite=True)
    page.goto((out / "report.html").as_uri())
    expect(page.locator("#ratings").get_by_role("row", name="Acme All")).to_contain_text("2.000")
    expect(page.locator("#ratings").get_by_role("row", name="<b>Bo and Ann")).to_contain_text("100%")


def test_the_viewer_shows_the_contour_where_it_is_and_obeys_its_controls(tmp_path, page):
    exact = {("P001", source, "Parotid_L"): 8 for source in SOURCES}
    with running(study_folder(tmp_path / "out", 1, structures=("Parotid_L",), changes=exact)) as url:
        page.goto(url)
        begin(page, "Ann")
    planes = page.evaluate(SEEN)
    for plane in planes:
        assert plane["contour"] == pytest.approx(plane["bright"], abs=3)
    # The block is left, anterior and superior. As a share of the scan, from the left and the top of the picture:
    places = [(np.reshape(each["contour"], (2, 2)).mean(axis=0), np.reshape(each["scan"], (2, 2))) for each in planes]
    shares = np.array([(middle - scan[0]) / (scan[1] - scan[0]) for middle, scan in places])
    assert shares == pytest.approx(np.array([[32 / 48, 9 / 40], [32 / 48, 4 / 12], [9 / 40, 4 / 12]]), abs=0.03)

    def axial_after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate(SEEN)[0]

    captions = page.locator("figcaption")
    assert axial_after("Home")["contour"] == planes[0]["contour"]
    assert axial_after("ArrowUp")["contour"] is None
    expect(captions.first).to_have_text("Axial 11 / 12")
    assert axial_after("r", "h")["contour"] is None
    assert axial_after("h", "b")["bright"] is None
    assert np.ptp(axial_after("s", "+")["scan"][::2]) == pytest.approx(1.25 * np.ptp(planes[0]["scan"][::2]), abs=2)

    page.locator("canvas").nth(2).hover()
    page.mouse.wheel(0, -120)
    expect(captions.nth(2)).to_have_text("Sagittal 33 / 48")
    page.keyboard.press("r")
    left, top, _, _ = planes[0]["scan"]
    page.locator("canvas").first.click(position={"x": left + 2, "y": top + 2})
    expect(captions).to_have_text(["Axial 8 / 12", "Coronal 1 / 40", "Sagittal 1 / 48"])


def test_a_score_on_five_points_can_be_corrected_and_a_held_key_scores_once(tmp_path, page):
    out = study_folder(tmp_path / "out", 1)
    with running(out, "--scale", "5") as url:
        page.goto(url)
        begin(page, "Ann")
        page.keyboard.down("5")
        wait_for(page, "ready", "case 2 ")
        page.keyboard.down("5")  # repeats, since it was never released
        page.keyboard.press("ArrowLeft")
        wait_for(page, "ready", "case 1 ")
        expect(page.get_by_role("button", name="Use as is")).to_have_attribute("aria-pressed", "true")
        page.get_by_role("button", name="Style edits only").click()
        wait_for(page, "ready", "case 2 ")
    assert [(each.scale, each.score) for each in RatingStore(out).ratings()] == [(5, 4)]
