"""The study's tables: summaries, paired tests and volumes, on all references and again on the independent ones."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

import numpy as np

from neckline.study import statistics
from neckline.study.measures import MEASURES, Measure, Row

ALL, INDEPENDENT = "all", "independent"
POOLED, POOLED_ALIKE = "(pooled)", "(pooled, same definition)"
CANNOT_TELL = "cannot tell"

Groups = dict[str, dict[str, list[Row]]]
"""The rows that have a score, by structure and source."""


def is_scored(row: Row) -> bool:
    return row.get("dice", np.nan) >= 0


def grouped(rows: Sequence[Row], sources: Sequence[str]) -> Groups:
    found: Groups = defaultdict(lambda: defaultdict(list))
    for row in filter(is_scored, rows):
        found[row["structure"]][row["source"]].append(row)
    return {
        structure: {source: found[structure][source] for source in sources if source in found[structure]}
        for structure in sorted(found, key=str.casefold)
    }


def scores(rows: Sequence[Row], measure: Measure) -> dict[str, float]:
    """By patient."""
    return {row["patient"]: score for row in rows if not np.isnan(score := measure.score(row))}


def pools(groups: Groups, sources: Sequence[str], unions: Collection[str], redefined: Collection[str]) -> Groups:
    """Only the patients and structures on which every source has a score, so that all face the same cases."""
    common: dict[str, list[Row]] = {source: [] for source in sources}
    for structure, of_structure in groups.items():
        if structure not in unions:
            shared = set.intersection(*({row["patient"] for row in of_structure.get(source, [])} for source in sources))
            for source, rows in of_structure.items():
                common[source] += [row for row in rows if row["patient"] in shared]
    alike = {source: [row for row in rows if row["structure"] not in redefined] for source, rows in common.items()}
    return {POOLED: common, **({POOLED_ALIKE: alike} if len(alike[sources[0]]) < len(common[sources[0]]) else {})}


def summaries(groups: Groups) -> Iterator[Row]:
    for structure, of_structure in groups.items():
        for measure in MEASURES.values():
            for source, rows in of_structure.items():
                values, failed = np.array([(measure.score(row), row["failed"]) for row in rows]).reshape(-1, 2).T
                known = ~np.isnan(values)
                if known.any():
                    labels = {"structure": structure, "metric": measure.column, "source": source}
                    yield labels | _described(values[known], failed[known].astype(bool))


def _described(values: np.ndarray, failed: np.ndarray) -> Row:
    drawn, finite = values[~failed], bool(np.isfinite(values).all())
    ranked = statistics.quantiles(values, (0, 0.25, 0.5, 0.75, 1))
    return {
        "n": len(values),
        "failures": int(failed.sum()),
        "mean": float(values.mean()),
        "sd": float(values.std(ddof=1)) if finite and len(values) > 1 else np.nan,
        **dict(zip(("minimum", "lower_quartile", "median", "upper_quartile", "maximum"), ranked, strict=True)),
        "mean_of_drawn": float(drawn.mean()) if drawn.size else np.nan,
    }


def paired_tests(groups: Groups) -> list[Row]:
    """A family, for Holm's correction, is the pairs of sources on one structure and metric."""
    tests = []
    for structure, of_structure in groups.items():
        for measure in (each for each in MEASURES.values() if each.tested):
            by_source = {source: scores(rows, measure) for source, rows in of_structure.items()}
            tests += [{"structure": structure, "metric": measure.column, **row} for row in _family(by_source, measure)]
    for row, corrected in zip(tests, statistics.holm([row["p"] for row in tests]), strict=True):
        row["p_holm_study"] = corrected
    return tests


def _family(by_source: dict[str, dict[str, float]], measure: Measure) -> list[Row]:
    def table(sources: Sequence[str]) -> np.ndarray:
        patients = sorted(set.intersection(*(set(by_source[source]) for source in sources)))
        return np.array([[by_source[source][patient] for source in sources] for patient in patients])

    omnibus: Row = {"friedman_n": None, "friedman_p": np.nan}
    if len(by_source) > 2:
        complete = table(list(by_source))
        omnibus = {"friedman_n": len(complete), "friedman_p": statistics.friedman(complete) if complete.size else 1.0}
    pairs = [(pair, values) for pair in combinations(by_source, 2) if (values := table(pair)).size]
    rows = [{"source_a": pair[0], "source_b": pair[1], **omnibus, **_compared(values)} for pair, values in pairs]
    for row, corrected in zip(rows, statistics.holm([row["p"] for row in rows]), strict=True):
        closer = row["source_a"] if (row["rank_biserial"] > 0) == measure.is_share else row["source_b"]
        shown = corrected < statistics.ALPHA and not row["friedman_p"] >= statistics.ALPHA
        row |= {"p_holm": corrected, "verdict": f"{closer} is closer" if shown else CANNOT_TELL}
    return rows


def _compared(values: np.ndarray) -> Row:
    differences = statistics.paired_differences(*values.T)
    test, shift = statistics.wilcoxon(differences), statistics.hodges_lehmann(differences)
    return {
        "n": len(values),
        "n_nonzero": test.nonzero,
        "difference": shift.value,
        "difference_low": shift.low,
        "difference_high": shift.high,
        "rank_biserial": test.rank_biserial,
        "p": test.p,
    }


def volume_pairs(rows: Sequence[Row]) -> np.ndarray:
    """The reference's volumes and the source's, where a failure has none."""
    return np.array([(row["volume_reference_cc"], 0 if row["failed"] else row["volume_test_cc"]) for row in rows]).T


def volumes(groups: Groups) -> Iterator[Row]:
    for structure, of_structure in groups.items():
        rows = [{"structure": structure, "source": source, **_volume(own)} for source, own in of_structure.items()]
        for row, corrected in zip(rows, statistics.holm([row["p"] for row in rows]), strict=True):
            yield row | {"p_holm": corrected}


def _volume(rows: Sequence[Row]) -> Row:
    reference, test = volume_pairs(rows)
    found = statistics.volume_agreement(reference, test)
    return {
        "n": len(rows),
        "failures": sum(row["failed"] for row in rows),
        "mean_reference_cc": float(reference.mean()),
        "mean_test_cc": float(test.mean()),
        "bias_cc": found.bias.value,
        "bias_low_cc": found.bias.low,
        "bias_high_cc": found.bias.high,
        "limit_low_cc": found.limit_low,
        "limit_high_cc": found.limit_high,
        "slope": found.slope,
        "intercept_cc": found.intercept,
        "r_squared": found.r_squared,
        "p": statistics.wilcoxon(statistics.paired_differences(test, reference)).p,
    }
