from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from node_support import CHEAP, config_file

from neckline.node.config import read_config
from neckline.node.service import Node
from neckline.node.worker import Worker


@pytest.fixture(scope="package")
def worker():
    with closing(Worker()) as shared:
        yield shared


@pytest.fixture
def start(tmp_path, worker):
    """Start a node with the cheap passes, in place of the test's earlier one."""
    with ExitStack() as nodes:

        def started(*arguments, **settings):
            nodes.close()
            return nodes.enter_context(Node(read_config(config_file(tmp_path, *arguments, **settings)), CHEAP, worker))

        yield started


@pytest.fixture(scope="package")
def dcmtk(program):
    """Not by the search path, where pynetdicom puts programs of the same names."""
    return Path(program("dcmcjpeg")).with_name
