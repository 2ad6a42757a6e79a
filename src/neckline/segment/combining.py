"""Anatomy from several models: for each structure, the best source that passes the check on this scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from neckline.anatomy.catalogue import BODY
from neckline.geometry import Scan, Structure
from neckline.models.bundle import Bundle
from neckline.models.chosen import Chosen
from neckline.models.listed import ListedModel
from neckline.outcome.progress import Progress, part_of, silent
from neckline.segment.anatomy import Anatomy, Segmenter, available_names
from neckline.segment.attempts import Attempt, attempt_findings
from neckline.segment.defence import compared_with, is_in_scan, judge
from neckline.segment.joining import closing_gaps, finished
from neckline.segment.listed import draw, landmarks
from neckline.segment.organs import Organ, Status
from neckline.segment.reference import MIDLINE_NAMES, Reference

_LOCATING, _FINISHING = 0.1, 0.9  # shares of the job


def combine(
    scan: Scan,
    chosen: Chosen,
    names: Sequence[str],
    progress: Progress = silent,
    supplied: Mapping[str, Structure] | None = None,
) -> tuple[Anatomy, list[Attempt]]:
    """An imported model runs only if it is the best that is left for one of `names`."""
    supplied, segmenter, bundles = supplied or {}, Segmenter(scan), chosen.with_fallback
    organs = {name: Organ(name, Status.SUPPLIED, structure) for name, structure in supplied.items()}
    wanted = [name for name in names if name not in supplied]
    if not (candidates := {model for name in wanted for model in chosen.sources(name)}):
        return segmenter.checked(segmenter.organs(bundles, names, organs, progress), names), []
    reference = _reference(segmenter, chosen.built_in, candidates, part_of(progress, 0, _LOCATING))
    contest, share = _Contest(chosen), (_FINISHING - _LOCATING) / len(candidates)
    for name in wanted:
        while model := contest.next_to_run(name):
            start = _LOCATING + share * len(contest.attempts)
            drawing = draw(scan, model, reference, supplied, part_of(progress, start, start + share, f"{model.name}: "))
            contest.attempts[model] = Attempt(model, drawing, judge(scan, model.listing, drawing, reference))
    # What a model drew unasked still shapes the estimates.
    shaping = [*wanted, *(name for name in chosen.built_in.names if name not in supplied)]
    winners = {name: winner for name in shaping if (winner := contest.winner(name))}
    clear_of = {name: winner.model.listing.structures[name].clear_of for name, winner in winners.items()}
    organs |= {name: winner.organ(name) for name, winner in winners.items()}
    left = [name for group in (names, *clear_of.values()) for name in group if name in available_names(bundles)]
    organs = segmenter.organs(bundles, left, organs, part_of(progress, _FINISHING, 1))
    organs |= {name: finished(organs[name], clear_of[name], organs) for name in winners}
    organs |= closing_gaps(organs, reference)
    organs |= {name: contest.absent(name, reference) for name in wanted if name not in {*organs, BODY}}
    anatomy, attempts = segmenter.checked(organs, names), list(contest.attempts.values())
    findings = [
        finding
        for each in attempts
        for finding in attempt_findings(each, [organs[name] for name in wanted if each in contest.asked(name)])
    ]
    return replace(anatomy, findings=findings + anatomy.findings), attempts


def _reference(segmenter: Segmenter, built_in: Bundle, models: set[ListedModel], progress: Progress) -> Reference:
    """Without the user's contours, so that the check does not depend on them."""
    asked = {name for model in models for name in (*landmarks(model.listing), *compared_with(model.listing))}
    names = [name for name in built_in.names if name in {*asked, *MIDLINE_NAMES, *built_in.description.names}]
    return Reference(segmenter.organs([built_in], names, {}, progress), segmenter.body)


class _Contest:
    """The imported models that have run so far, seen from each structure."""

    def __init__(self, chosen: Chosen) -> None:
        self._chosen = chosen
        self.attempts: dict[ListedModel, Attempt] = {}

    def next_to_run(self, name: str) -> ListedModel | None:
        for model in self._chosen.sources(name):
            if model not in self.attempts:
                return model
            if self.attempts[model].gives(name):
                break
        return None

    def asked(self, name: str) -> Iterator[Attempt]:
        """Those that ran, the best first, up to the one that gave it."""
        for attempt in filter(None, map(self.attempts.get, self._chosen.sources(name))):
            yield attempt
            if attempt.gives(name):
                return

    def winner(self, name: str) -> Attempt | None:
        return next((attempt for attempt in self.asked(name) if attempt.gives(name)), None)

    def absent(self, name: str, reference: Reference) -> Organ:
        """A structure that only imported models have, and that none gave."""
        asked = list(self.asked(name))
        was_drawn = any(name in each.drawing.structures for each in asked)
        if not was_drawn and is_in_scan(asked[0].model.listing, name, reference) is False:
            return Organ(name, Status.OUTSIDE_SCAN)
        return Organ(name, Status.WITHHELD if any(each.is_withheld for each in asked) else Status.NOT_FOUND)
