"""One side of one job, in a process of its own: `suite SOURCES MODULE JOB FOLDER OUT LIMIT_S`."""

import sys
from importlib import import_module
from pathlib import Path

sources, module, job, folder, out, limit_s = sys.argv[1:]
sys.path[0] = str(Path(__file__).parents[1])
sys.path.append(sources)  # last, so that the peers keep their own libraries

from timing import time_work  # noqa: E402

from suite.sizes import Inputs  # noqa: E402

prepare = getattr(import_module(f"suite.{module}"), job)
time_work(prepare(Inputs(Path(folder).name, Path(folder)), Path(out)), float(limit_s))
