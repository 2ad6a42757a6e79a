"""Everything that a study's ratings and times say, as results and as tables."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from neckline.study.inventory import Inventory
from neckline.study.rating_agreement import Correlation, RaterAgreement, correlations, mean_scores, rater_agreements
from neckline.study.rating_contours import Candidate, candidates_of, key_of, whole_patient_keys
from neckline.study.rating_scales import SCALES
from neckline.study.rating_scores import Tally, tallies
from neckline.study.rating_store import ContouringTime, Rating, RatingStore
from neckline.study.rating_times import TimeSaved, time_saved

POOLED = "(all)"  # in a table, for the structure or the rater
Table = list[dict[str, Any]]


@dataclass(frozen=True)
class ScaleResults:
    """Scores on different scales are never mixed."""

    scale: int
    tallies: list[Tally]
    agreements: list[RaterAgreement]
    scored: list[tuple[Candidate, float]]
    correlations: list[Correlation]


@dataclass(frozen=True)
class RatingResults:
    ratings: list[Rating]
    times: list[ContouringTime]
    lapsed: int  # ratings and times of contours that have changed or gone, and were not given again
    scales: list[ScaleResults]
    time_saved: list[TimeSaved]


def analyse_ratings(
    store: RatingStore, inventory: Inventory, metrics: Iterable[Mapping[str, Any]] = ()
) -> RatingResults:
    current = {*map(key_of, inventory.contours), *whole_patient_keys(inventory)}
    stored_ratings, stored_times = store.ratings(), store.times()
    ratings = [each for each in stored_ratings if each.contour in current]
    times = [each for each in stored_times if each.contour in current]
    lapsed = _slots(stored_ratings, stored_times) - _slots(ratings, times)
    candidates = candidates_of(inventory, metrics)
    by_scale = {scale: [each for each in ratings if each.scale == scale] for scale in SCALES}
    scales = [_on_scale(scale, candidates, given) for scale, given in by_scale.items() if given]
    return RatingResults(ratings, times, lapsed, scales, time_saved(candidates, inventory.reference, times, ratings))


def _slots(ratings: list[Rating], times: list[ContouringTime]) -> int:
    rated = {(each.rater, each.scale, each.contour.place) for each in ratings}
    return len(rated) + len({(each.rater, each.contour.place) for each in times})


def _on_scale(scale: int, candidates: list[Candidate], ratings: list[Rating]) -> ScaleResults:
    scored = mean_scores(candidates, ratings)
    counted = tallies(candidates, ratings, scale)
    return ScaleResults(scale, counted, rater_agreements(ratings, scale), scored, correlations(scored))


def rating_tables(results: RatingResults) -> dict[str, Table]:
    """By the name of the file or sheet. None is empty, and the rows of one have the same columns."""
    scales = results.scales
    tables: dict[str, Table] = {
        "ratings": [
            {**_who_and_what(each), "scale": each.scale, "score": each.score, "rating_seconds": each.seconds}
            for each in sorted(results.ratings, key=lambda each: (each.contour, each.rater))
        ],
        "rating_scores": [_tally_row(on.scale, tally) for on in scales for tally in on.tallies],
        "rater_agreement": [{"scale": on.scale, **asdict(each)} for on in scales for each in on.agreements],
        "rating_geometry": [
            {"scale": on.scale, **asdict(each), "structure": each.structure or POOLED}
            for on in scales
            for each in on.correlations
        ],
        "contouring_times": [{**_who_and_what(each), "minutes": each.minutes} for each in results.times],
        "time_saved": [{**asdict(each), "basis": each.basis.value} for each in results.time_saved],
    }
    return {name: rows for name, rows in tables.items() if rows}


def _who_and_what(entry: Rating | ContouringTime) -> dict[str, str]:
    key = entry.contour
    return {"patient": key.patient, "source": key.source, "structure": key.structure or POOLED, "rater": entry.rater}


def _tally_row(scale: int, tally: Tally) -> dict[str, Any]:
    counts = dict(enumerate(tally.counts, 1))
    return {
        "scale": scale,
        "structure": tally.structure or POOLED,
        "source": tally.source,
        "rater": tally.rater or POOLED,
        **{f"count_{score}": counts.get(score) for score in range(1, max(SCALES) + 1)},
        "failures": tally.failures,
        "unrated": tally.unrated,
        "mean_score": tally.mean_score,
        "mean_score_of_rated": tally.mean_score_of_rated,
        "mean_seconds": tally.mean_seconds,
    }
