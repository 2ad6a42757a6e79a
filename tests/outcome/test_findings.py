from neckline.outcome.findings import Finding, Severity, for_reading


def test_the_same_said_of_three_structures_is_read_once_and_problems_come_first():
    notes = [Finding(Severity.NOTE, "outside-scan", f"{name} lies outside.", name) for name in "ABC"]
    problems = [Finding(Severity.PROBLEM, "gap", f"{name} skips a slice.", name) for name in "DE"]
    assert [finding.message for finding in for_reading(notes + problems)] == [
        "D skips a slice.",
        "E skips a slice.",
        "Each of A, B and C lies outside.",
    ]
