"""Sets snapspot up in .venv beside this file, and runs it. Needs only Python.

python run.py demo [DIR]      the demo
python run.py test [ARGS]     the tests; ARGS go to pytest
python run.py lint            ruff and mypy
python run.py COMMAND ...     any other snapspot command
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EXTRAS = {"test": "test,surf", "lint": "lint"}


def run(*arguments: str, folder: Path | None = None) -> None:
    """Runs a module in .venv, and exits with its status if it fails."""
    if status := subprocess.call([str(PYTHON), "-m", *arguments], cwd=folder):
        sys.exit(status)


def install(extras: str) -> None:
    """Installs the project, unless that was already done for this folder, these extras and this pyproject.toml."""
    recipe = hashlib.sha256(f"{ROOT} {extras}".encode() + (ROOT / "pyproject.toml").read_bytes())
    stamp = VENV / f"installed-{recipe.hexdigest()[:12]}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing snapspot in {VENV}. This happens once.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, symlinks=os.name != "nt")
    if subprocess.call([str(PYTHON), "-c", "import pip"], stderr=subprocess.DEVNULL):
        run("ensurepip")
    target = f".[{extras}]" if extras else "."
    run("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target, folder=ROOT)
    stamp.touch()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("snapspot needs Python 3.11 or newer.")
    command, *arguments = sys.argv[1:]
    install(EXTRAS.get(command, ""))
    if command == "test":
        run("pytest", *arguments, folder=ROOT)
    elif command == "lint":
        run("ruff", "check", folder=ROOT)
        run("ruff", "format", "--check", folder=ROOT)
        run("mypy", folder=ROOT)
    else:
        run("snapspot", command, *arguments)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
