"""The configuration, the starter files, and the pages that describe them."""

import re
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest
from node_support import config_file
from pydicom.uid import UID
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.node.config import Caller, Config, Destination, Limits, StatusPage, Tls, read_config
from neckline.node.intake import Status
from neckline.node.jobs import State
from neckline.node.listener import ACCEPTED
from neckline.node.outlets import PROPOSED
from neckline.node.rules import Rule
from neckline.node.wire import IMPLEMENTATION_UID, MOST_PDU_BYTES
from neckline.outcome.errors import RefusedError

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def starter(tmp_path):
    path = tmp_path / "100% neck" / "node.toml"
    assert CliRunner().invoke(app, ["serve", str(path), "--init"]).exit_code == 0
    return path


def test_the_starter_is_safe_survives_notepad_and_is_never_replaced(starter):
    config = read_config(starter)
    assert config == Config(
        1, starter.with_name("storage"), (Destination("results", folder=starter.with_name("results")),)
    )
    assert config.address == "127.0.0.1"
    starter.write_text(starter.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "never replaced" in str(CliRunner().invoke(app, ["serve", str(starter), "--init"]).exception)
    assert read_config(starter) == config


def test_the_starters_examples_are_valid(starter):
    starter.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", starter.read_text()))
    config = read_config(starter)
    assert (len(config.rules), len(config.callers), config.tls.key) == (3, 1, starter.with_name("node.key"))


def test_systemd_accepts_the_unit(starter, program):
    unit = starter.with_name("neckline.service")
    assert '100%% neck/node.toml"' in unit.read_text()
    check = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert check.returncode == 0 and "neckline.service" not in check.stderr, check.stderr


@pytest.mark.parametrize(
    ("more", "settings", "cause"),
    [
        ("", {"address": "192.0.2.1"}, "needs .*callers"),
        ("status.address = '192.0.2.1'", {}, "needs TLS"),
        ("future = 1", {"format": 2}, "Upgrade neckline"),
        ("", {"quiet_second": 3}, "unknown setting"),
        ("", {"keep_days": 0}, "greater than 0"),
        ("", {"ae_title": "X" * 17}, "1 to 16"),
        ("", {"watch": "."}, "may not hold each other"),
        ("", {"storage": "out"}, "may not hold each other"),
        (r'watch = "D:\new"', {}, "single quotes"),
        (r'watch = "C:\Users\me"', {}, "single quotes"),
        (r'watch = "C:\Data"', {}, "single quotes"),
        ("callers = [{ae_title = 'CT', address = 'scanner'}]", {}, "callers.1"),
        ("rules = [{name = 'a', match = {seriesdescription = 'x'}}]", {}, "nearest is SeriesDescription"),
        ("rules = [{name = 'a', send_to = ['tps']}]", {}, "not among the destinations"),
        ("[[destinations]]\nname = 'tps'\nhost = 'tps'", {}, "either a folder"),
    ],
)
def test_a_mistake_is_named(tmp_path, more, settings, cause):
    with pytest.raises(RefusedError, match=cause):
        read_config(config_file(tmp_path, more, **settings))


def test_the_manual_has_every_setting_and_state():
    page = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("node.md", "status.md"))
    names = [
        each.name for kind in (Config, Caller, Destination, Limits, Rule, StatusPage, Tls) for each in fields(kind)
    ]
    assert not [name for name in [*names, *State] if not re.search(rf"`\[*{name}\]*`", page)]


def test_the_conformance_page_says_what_the_code_does():
    page = (DOCS / "conformance.md").read_text(encoding="utf-8")
    sections = {part.split("\n")[0]: part for part in re.split(r"\n#+ ", page)}

    def listed(title):
        rows = re.findall(r"(?m)^\| (.+?) \| `(1\.2\.840[\d.]+)` \|", sections[title])
        assert [name for name, _ in rows] == [UID(value).name for _, value in rows]
        return tuple(value for _, value in rows)

    assert listed("Accepted SOP classes") == tuple(ACCEPTED)
    for sop_class, syntaxes in ACCEPTED.items():
        assert listed("Transfer syntaxes of " + ("CT" if "CT Image" in sop_class.name else "the others")) == syntaxes
    assert listed("Sending") == PROPOSED
    assert re.findall(r"(?m)^\| `([0-9A-F]{4})`", sections["Statuses"]) == [f"{status:04X}" for status in Status]
    assert f"`{IMPLEMENTATION_UID}`" in page and f"{MOST_PDU_BYTES:,} bytes" in page
