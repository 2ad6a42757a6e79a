"""The scales on which a contour is rated. On both, a higher score means less editing."""

from dataclasses import dataclass

LOWEST_SCORE = 1


@dataclass(frozen=True)
class Grade:
    score: int
    label: str
    meaning: str
    words: tuple[str, ...] = ()  # what else a spreadsheet may call it


SCALES: dict[int, tuple[Grade, ...]] = {
    3: (
        Grade(
            1,
            "Major corrections",
            "Wrong extent, a part left out or a neighbour taken in, or edits on over a third of the slices.",
            ("a", "major", "major corrections required"),
        ),
        Grade(
            2,
            "Minor corrections",
            "Local edits on under a third of the slices, which should not matter to the dose.",
            ("b", "minor", "minor corrections required"),
        ),
        Grade(
            3,
            "Acceptable as is",
            "Nothing that you would edit in routine work.",
            ("c", "accept", "accepted", "acceptable"),
        ),
    ),
    5: (
        Grade(1, "Unusable", "Too poor to be of any use."),
        Grade(2, "Major edits", "Treatment needs so many edits that you would rather start again."),
        Grade(3, "Minor edits needed", "Needed, but quicker than starting again, or of little effect on the outcome."),
        Grade(4, "Style edits only", "Acceptable. Any edit is a matter of style, of no clinical importance."),
        Grade(5, "Use as is", "Fit for treatment without a change."),
    ),
}
"""By their number of points."""
