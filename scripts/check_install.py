"""Install neckline as a clinic would, twice, and run the demo with the network off. For Linux; takes a few minutes.

python scripts/check_install.py

One environment gets a built wheel, offline from a wheelhouse, and is read-only while the demo runs, as is the home
folder. The other gets the last commit, by its git+file:// URL. Both lie outside the checkout.
"""

import argparse
import json
import os
import subprocess
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
HEAVY = {"torch", "onnx", "onnxruntime", "onnxruntime-gpu", "dask", "distributed"}
RESULTS = ("rtstruct.dcm", "report.html", "targets/rtstruct.dcm", "targets/report.html")
OFFLINE = ("unshare", "--map-root-user", "--net")
# A mount, since permissions do not hold root back.
READ_ONLY = ("unshare", "--mount", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"')


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    for name in list(os.environ):
        if name.startswith(("PYTHON", "NECKLINE_", "NUMBA_", "XDG_", "MPL")):
            del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        from_wheel, from_git, wheelhouse = (Path(scratch) / name for name in ("wheel", "git", "wheelhouse"))

        pip = new_environment(from_wheel)
        run(pip, "wheel", "--quiet", CHECKOUT, "--wheel-dir", wheelhouse)
        run(*OFFLINE, pip, "install", "--quiet", "--no-compile", "--no-index", "--find-links", wheelhouse, "neckline")
        print(f"The wheelhouse holds {megabytes(wheelhouse)} MB, and the installation {megabytes(from_wheel)} MB.")
        check(from_wheel, *READ_ONLY, from_wheel)
        print("A wheel, installed offline and read-only: the demo ran.")

        run(new_environment(from_git), "install", "--quiet", "--no-compile", f"git+{CHECKOUT.as_uri()}")
        check(from_git)
        print("A git+file:// URL: the demo ran.")


def new_environment(folder: Path) -> Path:
    venv.create(folder, with_pip=True, symlinks=True)
    return folder / "bin" / "pip"


def check(environment: Path, *prefix: str | Path) -> None:
    programs, work = environment / "bin", environment.with_suffix(".work")
    installed = {each["name"].lower() for each in json.loads(run(programs / "pip", "list", "--format", "json"))}
    if heavy := installed & HEAVY:
        raise SystemExit(f"The base installation pulls in {', '.join(sorted(heavy))}.")
    work.mkdir()
    run(*OFFLINE, *prefix, "env", f"HOME={environment}", programs / "neckline", "demo", cwd=work)
    if missing := [name for name in RESULTS if not (work / "neckline-demo" / name).is_file()]:
        raise SystemExit(f"The demo did not write {', '.join(missing)}.")


def run(*command: str | Path, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def megabytes(folder: Path) -> int:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6)


if __name__ == "__main__":
    main()
