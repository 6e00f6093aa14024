"""Installs each peer once, into an environment of its own outside the project."""

import shutil
import subprocess
import sys


def install(requirements, cache, python):
    """The folder of the peer's programs."""
    environment = cache / requirements[0].replace("==", "-")
    receipt = environment / "installed"
    if not receipt.exists():
        print(f"Installing {requirements[0]} into {environment}", file=sys.stderr)
        subprocess.run([_checked(python), "-m", "venv", "--clear", environment], check=True)
        pip = [environment / "bin/python", "-m", "pip", "install", "--quiet", *requirements]
        done = subprocess.run(pip, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"pip could not install {requirements[0]}:\n{done.stderr[-2000:]}")
        receipt.touch()
    return environment / "bin"


def _checked(python):
    probe = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
    if not shutil.which(python) or subprocess.run(probe, capture_output=True).returncode:
        sys.exit(
            f"The peers need Python 3.12, and '{python}' is not that. "
            "Name one with --peer-python, or leave the peers out with --contestants flowtool floor."
        )
    return python
