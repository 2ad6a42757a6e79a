"""A blinded review of a study: each rater's own order of cases, what a case shows, and its score."""

import hmac
import json
import threading
from collections import Counter
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path

from neckline.geometry import Scan
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.study.inventory import Contour, State, read_inventory
from neckline.study.rating_contours import key_of
from neckline.study.rating_scales import SCALES
from neckline.study.rating_store import Rating, RatingStore, rater_name
from neckline.study.rating_view import BlindContour, blind_contour, shown_scan

DEFAULT_SCALE = 3


@dataclass(frozen=True)
class Case:
    id: str  # tells nothing without the study's secret
    score: int | None


class Review:
    """Safe to call from several threads. `scale` defaults to the one that the study was last rated on."""

    def __init__(self, out: Path, scale: int | None = None) -> None:
        self._inventory, self._store = read_inventory(out), RatingStore(out)
        self._contours, self.findings = self._showable()
        given = self._store.ratings()
        self.scale = scale or (given[-1].scale if given else DEFAULT_SCALE)
        if self.scale not in SCALES:
            raise RefusedError(f"There is no {self.scale}-point scale. Give --scale 3 or 5.")
        self._secret = self._store.shuffle_secret()
        self._cases: dict[str, tuple[str, Contour]] = {}
        self._started: set[str] = set()
        self._reading = threading.Lock()
        self._scans = lru_cache(maxsize=3)(self._read_scan)  # the case on screen, the next, and a second rater's

    def __len__(self) -> int:
        return len(self._contours)

    def __contains__(self, case_id: str) -> bool:
        return case_id in self._cases

    def raters(self) -> list[str]:
        return self._store.raters()

    def start(self, typed_name: str) -> tuple[str, list[Case]]:
        """The rater's name and cases. Sorting by a keyed hash shuffles them, the same way on every day."""
        rater = rater_name(typed_name, [*self.raters(), *self._started])
        self._started.add(rater)
        own = (each for each in self._store.ratings() if (each.rater, each.scale) == (rater, self.scale))
        scores = {each.contour: each.score for each in own}
        contours = {self._case_id(rater, contour): contour for contour in self._contours}
        self._cases.update({case_id: (rater, contour) for case_id, contour in contours.items()})
        return rater, [Case(case_id, scores.get(key_of(contours[case_id]))) for case_id in sorted(contours)]

    def scan(self, case_id: str) -> Scan:
        with self._reading:
            return self._scans(self._cases[case_id][1].patient)

    def contour(self, case_id: str) -> BlindContour:
        return blind_contour(self._inventory.structure(self._cases[case_id][1]), self.scan(case_id).grid)

    def rate(self, case_id: str, score: int, seconds: float) -> None:
        """On disk when this returns."""
        rater, contour = self._cases[case_id]
        self._store.save([Rating(rater, self.scale, key_of(contour), score, round(seconds, 2))])

    def _case_id(self, rater: str, contour: Contour) -> str:
        message = json.dumps([rater.casefold(), self.scale, *astuple(key_of(contour))])
        return hmac.digest(self._secret, message.encode(), "sha256").hex()[:32]

    def _read_scan(self, patient: str) -> Scan:
        scan = self._inventory.scan(patient)
        assert scan is not None, "only patients with a CT are offered"
        return shown_scan(scan)

    def _showable(self) -> tuple[list[Contour], list[Finding]]:
        without = [each.pseudonym for each in self._inventory.patients if not (each.ct and Path(each.ct).exists())]
        contours = [each for each in self._inventory.contours if each.state is State.DRAWN]
        # The very name of a structure that one source alone draws would tell its source.
        sources = Counter(structure for structure, _ in {(each.structure, each.source) for each in contours})
        contours = [each for each in contours if sources[each.structure] > 1 and each.patient not in without]
        remedy = "Put each CT with its patient's contours, and run `neckline study` again with --overwrite."
        if not contours:
            raise RefusedError(f"A contour is rated on its CT, and the study has none or they have moved. {remedy}")
        message = f"Left out, for want of a CT: {', '.join(without)}. {remedy}"
        return contours, [Finding(Severity.CHECK, "review-no-ct", message)] if without else []
