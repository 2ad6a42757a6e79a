"""Protocols as a clinic copies and edits them, and what a physician states."""

import pytest
from typer.testing import CliRunner

from neckline.anatomy.names import NameMatcher
from neckline.cli.app import app
from neckline.outcome.errors import RefusedError
from neckline.targets.protocol_files import protocol_path, read_protocol, shipped_protocols
from neckline.targets.staging import invaded_names, n_category, t_category


def printed(name):
    return CliRunner().invoke(app, ["protocols", name], catch_exceptions=False).stdout


@pytest.mark.parametrize("name", shipped_protocols())
def test_a_printed_protocol_is_the_protocol(tmp_path, name):
    (tmp_path / "my.toml").write_text(printed(name))
    assert read_protocol(tmp_path / "my.toml") == read_protocol(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_holds_however_windows_saves_it(tmp_path, encoding):
    text = printed("hn001").replace("mm = 8", "mm = 7.5", 1).replace("Based on", "Tromsø's")
    (tmp_path / "my.toml").write_text(text, encoding=encoding, newline="\r\n")
    protocol = read_protocol(tmp_path / "my.toml")
    assert (protocol.title[:6], protocol.margins[3].mm) == ("Tromsø", 7.5)


def test_a_copy_of_an_included_part_is_used_in_its_place(tmp_path):
    (tmp_path / "my.toml").write_text(printed("dahanca"))
    (tmp_path / "elective-levels.toml").write_text(printed("elective-levels").replace("Any level", "Each level"))
    assert read_protocol(tmp_path / "my.toml").regions[-1].why.startswith("Each level")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("hn001", "mm = 8", 'mm = "eight"', r"margins.4.mm \(line {line}\)"),
        ("hn001", "mm = 8", "mm = 80", r"margins.4 \(line \d+\): mm runs from 0 to 50"),
        ("hn001", "mm = 8", "mm = 7,5", "not valid TOML.*line {line}"),
        ("hn001", "gap_mm =", "gap =", r"crops.1.gap \(line {line}\): unknown setting"),
        ("hn001", "bridge_mm", "bridges", r"tidy.bridges \(line {line}\)"),
        (
            "hn001",
            'cover = ["Nasopharynx"]',
            'cover = ["Nasofarynx"]',
            r"regions.1 \(line \d+\).*nearest is 'Nasopharynx'",
        ),
        ("hn001", 'doses = ["mid", "low"]', "doses = []", "at least one"),
        ("hn001", 'to = "high"', 'to = "mid"', "needs a margin around the primary"),
        ("dahanca", '"elective-levels"', '"levels"', r"include \(line {line}\): levels.toml is not beside it"),
    ],
)
def test_a_mistake_is_told_with_its_place(tmp_path, name, old, new, message):
    text = printed(name)
    (tmp_path / "my.toml").write_text(text.replace(old, new, 1))
    with pytest.raises(RefusedError, match=message.format(line=text[: text.index(old)].count("\n") + 1)):
        read_protocol(tmp_path / "my.toml")


def test_categories_as_they_are_written():
    assert [t_category(text) for text in (3, "T4a", "cT1")] == [3, 4, 1]
    assert [n_category(text) for text in (None, "Nx", 0, "N2c", "cN3b")] == [None, None, "0", "2c", "3"]


@pytest.mark.parametrize("text", [None, "x", "0", "III", "pT2", "rT3"])
def test_an_unknown_or_postoperative_t_category_is_refused(text):
    with pytest.raises(RefusedError):
        t_category(text)


def test_invasion_is_unknown_unless_stated():
    def read(*texts):
        return invaded_names(texts, ["oral-cavity"], NameMatcher())

    assert (read(), read("none")) == (None, frozenset())
    assert read("clivus, Oral Cavity", "orbit") == {"Clivus", "oral-cavity", "Orbit_L", "Orbit_R"}


def test_a_changed_margin_is_told_as_it_is_and_no_longer_cites_the_paper(tmp_path):
    (tmp_path / "ours.toml").write_text(protocol_path("hn001").read_text().replace("\nmm = 8\n", "\nmm = 6.5\n", 1))
    told = [
        (rule.why, rule.source) for rule in read_protocol(tmp_path / "ours.toml").margins if rule.around == "primary"
    ]
    assert told == [("3 mm around the primary", "P"), ("6.5 mm around the primary", "L")]
