"""Run matfill from a clone, with nothing but Python. The first call sets up `.venv` from the lock file.

python run.py demo         any matfill command
python run.py test         the tests, on several cores; or pytest with the arguments that follow
python run.py lint         ruff and mypy
python run.py docs         the API reference, in build/reference
python run.py benchmark    matfill beside its peers
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# After the public names come the module of Imputer, which needs an extra, and the types that public calls return.
DOCUMENTED = """
matfill matfill.imputer matfill.model.info matfill.model.effects matfill.model.series_model matfill.model.distance_model
matfill.report.evaluation matfill.report.diagnosis matfill.recommender.evaluation matfill.ranking.evaluation
""".split()  # noqa: SIM905
SHARED = "--numprocesses logical --maxprocesses 4 --dist worksteal"  # each process compiles, so more gain little
PDOC = "--docformat google --no-show-source --template-directory docs/reference --output-directory build/reference"


def install(name: str, *requirements: str) -> None:
    """Install at the locked versions, unless that has been done since the lock or the project file changed."""
    lock, stamp = ROOT / "requirements.lock", ENVIRONMENT / f"{name}.stamp"
    wanted = hashlib.sha256(lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {name} into {ENVIRONMENT}. This happens once.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "-c", lock, *requirements], check=True)
    stamp.write_text(wanted)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 14):  # noqa: UP036 (this script is how an older Python finds out)
        sys.exit("matfill needs Python 3.14 or newer.")
    import tomllib

    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    command, rest = arguments[0] if arguments else "--help", arguments[1:]
    group, steps = {
        "test": ("dev", [["pytest", *(rest or SHARED.split())]]),
        "lint": ("dev", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]),
        "docs": ("docs", [["pdoc", *DOCUMENTED, *PDOC.split(), *rest]]),
        "benchmark": ("bench", [["benchmarks", *rest]]),
    }.get(command, (None, [["matfill", command, *rest]]))
    install("matfill", "--editable", f"{ROOT}[plot]")
    if group:
        install(group, *groups[group], *groups["test"] * (group == "dev"))
    for step in steps:
        subprocess.run([PYTHON, "-m", *step], check=True, cwd=ROOT if group else None)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
