"""The history of edits, by structure and version, and its chart."""

import sqlite3
import threading
from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from neckline.node.history import History
from neckline.report.charts import chart, data_address, series_colours
from neckline.study.drift import Period, judge
from neckline.study.edits import Fate

WINDOW = 10  # scans, for the running lines


class Trends:
    def __init__(self, history: History) -> None:
        self._history, self._lock = history, threading.Lock()  # Matplotlib's settings are global
        self._newest, self._periods = 0, list[Period]()

    def periods(self) -> list[Period]:
        with self._lock:
            if (newest := self._history.newest()) != self._newest:
                periods = [each for name in self._history.structures() for each in _periods(self._history.of(name))]
                judge(periods)
                self._newest, self._periods = newest, periods
            return self._periods

    def chart(self, structure: str, versions: Sequence[str]) -> str:
        rows = self._history.of(structure)
        with self._lock, chart(5, 4) as figure:
            sizes, shares = figure.subplots(2, sharex=True, height_ratios=(2, 1))
            days = date2num([date.fromisoformat(row["day"]) for row in rows])
            fates, distances = (
                np.array([r["fate"] for r in rows]),
                np.array([r["mean_distance_mm"] for r in rows], float),
            )
            for version, colour in series_colours(versions).items():
                own = np.array([row["version"] == version for row in rows])
                edited = own & np.isfinite(distances)
                sizes.plot(days[edited], distances[edited], ".", color=colour, alpha=0.6, clip_on=False)
                sizes.plot(days[edited][WINDOW - 1 :], np.median(_windows(distances[edited]), axis=1), color=colour)
                for fate, style in ((Fate.UNEDITED, "-"), (Fate.DELETED, ":")):
                    share = 100 * _windows(fates[own] == fate).mean(axis=1)
                    shares.plot(days[own][WINDOW - 1 :], share, style, color=colour, label=fate)
            sizes.set(ylabel="Size of edit, mm", ylim=(0, None), xlim=(days.min() - 3, days.max() + 3))
            shares.set(ylabel="% of scans", ylim=(-4, 104))
            shares.legend(handles=shares.lines[-2:], ncols=2, frameon=False, loc="lower left", bbox_to_anchor=(0, 0.92))
            shares.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            shares.xaxis.set_major_formatter(ConciseDateFormatter(locator))
            figure.subplots_adjust(hspace=0.3)
            for axes in (sizes, shares):
                axes.grid(axis="y")
            return data_address(figure)


def _windows(values: np.ndarray) -> np.ndarray:
    return values[np.arange(max(len(values) - WINDOW + 1, 0))[:, None] + np.arange(WINDOW)]


def _periods(rows: Sequence[sqlite3.Row]) -> list[Period]:
    """The one in use comes last, even if another model stood in for it on a few scans since it began."""
    periods: dict[str, Period] = {}
    scans: dict[str, list[int]] = {}
    for scan, _, structure, version, fate, distance_mm, *_ in rows:
        scans.setdefault(version, []).append(scan)
        period = periods.get(version) or periods.setdefault(version, Period(structure, version))
        period.fates[fate] += 1
        if distance_mm is not None:
            period.distances_mm.append(distance_mm)
    return sorted(periods.values(), key=lambda period: float(np.median(scans[period.version][-WINDOW:])))
