import shutil

import pytest

from neckline.anatomy.catalogue import catalogue
from neckline.models.bundle import BUILT_IN, read_bundle
from neckline.outcome.errors import RefusedError


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(BUILT_IN, tmp_path / "model")


def edit(folder, old, new):
    text = (folder / "atlas.toml").read_text()
    assert old in text
    (folder / "atlas.toml").write_text(text.replace(old, new, 1))


def test_the_rules_name_only_what_the_model_has():
    bundle = read_bundle()
    for name, rule in bundle.atlas.structures.items():
        assert name in catalogue()
        assert set(rule.needs) <= set(bundle.names), name
        assert bundle.atlas.shape(rule.shape).depth_mm.max() > 1, name
        assert 0 < bundle.atlas.usual_misfit(name) < 0.5, name


def test_the_built_in_model_stays_small():
    assert sum(path.stat().st_size for path in BUILT_IN.rglob("*")) < 30e6


def test_a_bundle_without_an_atlas_opens_with_its_networks_alone(copy):
    (copy / "atlas.toml").unlink()
    assert read_bundle(copy).names == read_bundle().description.names


def test_a_changed_rule_changes_the_models_hash(copy):
    edit(copy, "above_mm = 20", "above_mm = 15")
    assert read_bundle(copy).sha256 != read_bundle().sha256


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('sha256 = "', 'sha256 = "0', "checksum differs"),
        ('above = "hyoid_bottom"', 'above = "hyoid"', "no plane 'hyoid'"),
        ('under = "hyoid_top"', 'under = "manubrium_top"', "listed before"),
        ("Cochlea_L = {}", "Cochlea_R = {}", "left of a paired"),
        ("Cochlea_L = {}", 'Cochlea_L = { holds = ["Cochlea_R"] }', "each other"),
        ('folder = "glands"', 'folder = ".."', "letters and digits"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(copy, old, new, cause):
    edit(copy, old, new)
    with pytest.raises(RefusedError, match=cause):
        read_bundle(copy)
