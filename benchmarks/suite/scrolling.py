"""Scroll the review page in Chromium: `scrolling.py STUDY_OUT`. Prints the seconds that the page works for a step."""

import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import sync_playwright

# The page draws within a frame's callbacks, so one that is queued before the key and one after it enclose the work.
_STEPS = """async (count) => {
  const times = [];
  for (let step = 0; step < count; step++) {
    let start;
    requestAnimationFrame(() => (start = performance.now()));
    document.dispatchEvent(new KeyboardEvent("keydown", { key: step % 10 < 5 ? "ArrowUp" : "ArrowDown" }));
    await new Promise((done) => requestAnimationFrame(() => done(times.push(performance.now() - start))));
  }
  return times;
}"""


def step_seconds(link: str) -> float:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.goto(link)
        page.get_by_label("Your name").fill("Timer")
        page.keyboard.press("Enter")
        page.wait_for_selector("body[data-state=ready]", timeout=120_000)
        return statistics.median(page.evaluate(_STEPS, 40)) / 1000


if __name__ == "__main__":
    command = [sys.executable, "-m", "neckline", "review", sys.argv[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            taken = step_seconds(next(line.strip() for line in server.stdout if "http://" in line))
        finally:
            server.kill()
    print(taken, taken)
