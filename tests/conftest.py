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


@pytest.fixture(scope="session")
def demo_result(tmp_path_factory):
    """The demo's output folder. Copy it to change it."""
    from listed_models import hollow_model

    from neckline.workflows.demo import demo

    folder = tmp_path_factory.mktemp("demo") / "out"
    with pytest.MonkeyPatch.context() as patch:  # a model without networks, which the demo must leave alone
        patch.setenv("NECKLINE_MODELS", str(folder.with_name("models")))
        hollow_model(folder.with_name("models"), "totalseg-glands")
        assert "Brainstem" in demo(folder).structures
    return folder
