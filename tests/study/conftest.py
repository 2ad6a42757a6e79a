import pytest


@pytest.fixture
def without_report(monkeypatch):
    """Drawing the figures takes most of a small study's time."""
    monkeypatch.setattr("neckline.workflows.study.write_study_report", lambda *values: None)
