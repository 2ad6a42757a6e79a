import shutil

import pytest
from hypothesis import settings
from shared_data import data_set, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_installed_models(tmp_path_factory):
    """No test, and no process that one starts, sees the models of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NECKLINE_MODELS", str(tmp_path_factory.mktemp("no-models")))
        yield


@pytest.fixture(scope="session")
def formats():
    return data_set("formats")


@pytest.fixture(scope="session")
def planning_case():
    return data_set("planning-case")


@pytest.fixture(scope="session")
def unlabelled():
    return data_set("unlabelled")


@pytest.fixture(scope="session")
def openkbp():
    return data_set("openkbp")


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or unavailable(f"needs the program {name}")
