import math

import numpy as np
import openpyxl

from neckline.io.tables import Table, write_csv, write_xlsx

TABLE = Table(
    ["name", "value"],
    [{"name": "=1+1", "value": np.float64(-0.1 - 0.2)}, {"name": "007", "value": math.nan}, {"value": 1.5e-9}],
)


def test_csv_cannot_run_a_name(tmp_path):
    write_csv(tmp_path / "t.csv", TABLE)
    assert (tmp_path / "t.csv").read_text().splitlines() == ["name,value", "'=1+1,-0.3", "007,", ",1.5e-09"]


def test_infinity_is_a_number_and_no_formula(tmp_path):
    table = Table(["low", "high", "name"], [{"low": -math.inf, "high": math.inf, "name": "-inf"}])
    write_csv(tmp_path / "t.csv", table)
    write_xlsx(tmp_path / "t.xlsx", {"Results": table})
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "-inf,inf,'-inf"
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx")["Results"].values)[1] == ("-inf", "inf", "-inf")


def test_xlsx_keeps_text_as_text(tmp_path):
    write_xlsx(tmp_path / "t.xlsx", {"Results": TABLE})
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")["Results"]
    assert list(sheet.values)[1:] == [("=1+1", -0.3), ("007", None), (None, 1.5e-9)]
    assert sheet["A2"].data_type == "s"
