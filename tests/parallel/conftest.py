from contextlib import closing

import pytest
from parallel_steps import Dask


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    """With one worker, which the tests leave alive."""
    with closing(Dask(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_workers("")
        yield cluster
