"""ONNX Runtime's CPU provider stands in for a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
from nnunet_trained import agreement

from neckline.models import gpu, runtime
from neckline.models.bundle import read_bundle

HU = np.random.default_rng(0).normal(0, 300, (32, 32, 32))


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(gpu, "_has_gpu", lambda: True)
    monkeypatch.setattr(gpu, "PROVIDER", "CPUExecutionProvider")


def built_in_scores():
    return runtime.Network(read_bundle().networks["stage-1.onnx"], HU.shape, precision="float32")(HU)


def test_an_imported_model_agrees_with_nnunet_there(stand_in, monkeypatch):
    monkeypatch.setattr(runtime, "_core", None)
    assert agreement("residual", "fine", "auto") >= 0.999


def test_the_built_in_model_gives_the_same_scores_there(request, monkeypatch):
    expected = built_in_scores()
    request.getfixturevalue("stand_in")
    monkeypatch.setattr(runtime, "_core", None)
    assert np.allclose(built_in_scores(), expected, atol=0.01)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_cpu_takes_over_from_a_gpu_that_cannot_run_the_network(stand_in, monkeypatch):
    def out_of_memory(*_):
        raise RuntimeError

    expected = built_in_scores()
    monkeypatch.setattr(gpu._onnxruntime().InferenceSession, "run", out_of_memory)
    assert np.allclose(built_in_scores(), expected, atol=0.01)


def test_without_a_driver_onnx_runtime_is_not_imported():
    code = (
        "import ctypes, sys; from unittest.mock import Mock; from neckline.models.gpu import gpu_session; "
        "ctypes.CDLL = Mock(side_effect=OSError); "
        "assert gpu_session(b'', (1,), False) is None and 'onnxruntime' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
