import json
import shutil

import pytest

from neckline.models.bundle import BUILT_IN, read_bundle
from neckline.outcome.errors import RefusedError


def test_the_built_in_model_is_whole_and_small():
    assert len(read_bundle().description.names) == 7
    assert sum(path.stat().st_size for path in BUILT_IN.iterdir()) < 30e6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content.update(format=3), "later release"),
        (lambda content: content["stages"][0].update(network="../stage-1.onnx"), "own folder"),
        (lambda content: content["stages"][0].update(network="missing.onnx"), "not a whole model"),
        (lambda content: content["stages"][0].update(sha256="0"), "damaged"),
        (lambda content: content.update(outputs=content["outputs"][:3]), "both sides"),
        (lambda content: content.pop("blur_mm"), "blur_mm"),
    ],
)
def test_a_faulty_model_is_refused(tmp_path, change, cause):
    folder = shutil.copytree(BUILT_IN, tmp_path / "model")
    content = json.loads((folder / "model.json").read_text())
    change(content)
    (folder / "model.json").write_text(json.dumps(content))
    with pytest.raises(RefusedError, match=cause):
        read_bundle(folder)
