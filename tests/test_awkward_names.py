"""A structure's name is text in every output, whatever it holds."""

import csv
from html.parser import HTMLParser

import nrrd
import numpy as np
import openpyxl
import pytest
from io_phantoms import dicom_ct, edit, hook, series_in, whole, written

from neckline.cli.console import printable
from neckline.geometry import Origin
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.masks import read_masks
from neckline.io.names import dicom_names, file_stems, name_of_file
from neckline.io.structures import read_back, read_structures
from neckline.io.tables import Table, write_xlsx
from neckline.workflows.compare import compare

NAMES = [
    *("<script>x</script>", "<r><t>x</t></r>", "R&not&#233;", "=1+1", "@SUM(A1)", "{{7*7}} $x^$", "_x0041_"),
    *("../up", "C:/L/R", ".hidden", "95%2F", "a.seg", "Con", "nul.txt", "ct", "Lèvre", "舌", "Язык 😀", "x" * 62),
]


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return dicom_ct(tmp_path_factory.mktemp("ct"))


@pytest.mark.parametrize("format", list(StructureFormat))
def test_names_come_back_from_every_format(tmp_path, ct, format):
    structures = [*map(hook, NAMES), hook("Aux", origin=Origin.ESTIMATED)]
    names = sorted(each.name for each in structures)
    found, _ = read_structures(written(tmp_path, ct, *structures, format=format), ct)
    assert sorted(each.name for each in found) == names
    assert sorted(each.name for each in read_back(tmp_path, ct, format, names)) == names


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["rtstruct", "seg"])
@pytest.mark.parametrize(
    "declared", ["ISO_IR 100", "ISO_IR 13", "GB18030", ["", "ISO 2022 IR 87"], ["", "ISO 2022 IR 149"]]
)
def test_names_come_back_whatever_the_character_set_of_the_ct(tmp_path, format, declared):
    edit(series_in(tmp_path / "ct"), SpecificCharacterSet=declared)
    ct = read_ct(tmp_path / "ct")
    for number, name in enumerate(["舌", "ｼﾀ~1", "Lèvre ±5°", "혀 L"]):
        path = written(tmp_path / str(number), ct, hook(name), format=format)
        assert [each.name for each in read_structures(path, ct)[0]] == [name]


def test_names_are_text_in_a_page_and_a_csv(tmp_path, ct):
    masks = written(tmp_path, ct, *map(hook, NAMES[:6]), format="nifti")
    compare(masks, masks, tmp_path / "out")
    parser, shown = HTMLParser(), []
    parser.handle_data = shown.append
    parser.feed((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert all(name in "".join(shown) for name in NAMES[:6])
    with (tmp_path / "out/metrics.csv").open(encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert cells >= {f"'{name}" if name[0] in "=@" else name for name in NAMES[:6]}


def test_names_are_text_in_a_workbook(tmp_path):
    names = [name for name in NAMES if name != "_x0041_"]  # openpyxl does not undo the escape that Excel needs
    write_xlsx(tmp_path / "a.xlsx", {"Names": Table(["name"], [{"name": name} for name in names])})
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]


def test_a_name_in_a_slicer_file_is_not_taken_for_html(tmp_path, ct):
    header = nrrd.read_header(str(written(tmp_path, ct, hook(), format="nrrd") / "Hook.nrrd"))
    path = tmp_path / "a.seg.nrrd"
    nrrd.write(str(path), whole(hook()).T.astype(np.uint8), header | {"Segment0_ID": "NAME"})
    path.write_bytes(path.read_bytes().replace(b"NAME", "R&not&#233; é舌".encode()))
    assert read_masks(path)[0].name == "R&not&#233; é舌"


def test_what_a_system_cannot_hold_is_replaced():
    assert file_stems(map(hook, ["COM¹", "conout$"])) == ["%43OM¹", "%63onout$"]
    assert name_of_file(b"L\xe8vre".decode(errors="surrogateescape")) == "L?vre"
    assert printable("a\x1b[2J\u202eb") == "a?[2J?b"
    assert dicom_names([hook("a")] * 1000)[0][-1] == "a_1000"
