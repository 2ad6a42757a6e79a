import subprocess
import sys

import typer
from typer.testing import CliRunner

from neckline.cli.names import names


def run(*arguments):
    app = typer.Typer()
    app.command()(names)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_each_name_gets_one_line_of_two_columns():
    output = run("RT PAROTID", "[bold]007", "Brain\tstem", "Cord\n\u2028PRV", "\x1b[2J", "")
    assert output == "RT PAROTID\tParotid_R\n[bold]007\t-\nBrain stem\tBrainstem\nCord  PRV\t-\n?[2J\t-\n\t-\n"


def test_aliases_and_reasons(tmp_path):
    (tmp_path / "clinic.toml").write_text('[aliases]\nPG1 = "Parotid_L"')
    assert run("PG1", "--explain", "--aliases", str(tmp_path / "clinic.toml")) == "PG1\tParotid_L\tthe clinic's alias\n"


def test_matching_loads_no_heavy_library():
    script = (
        "import sys; from neckline.cli.names import names; names(['Brainstm']);"
        "print({'numpy', 'pydantic'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output == "Brainstm\tBrainstem\nset()\n"
