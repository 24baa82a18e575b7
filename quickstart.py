"""Install this checkout in ./.venv, then run a cospeech command or, with `test`, the tests.

python quickstart.py demo
python quickstart.py test
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
ENVIRONMENT = CHECKOUT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def main(arguments: list[str]) -> int:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    testing = arguments[:1] == ["test"]
    print(f"Installing in {ENVIRONMENT}", flush=True)
    install = [str(PYTHON), "-m", "pip", "install", "-q", "-e", ".[test]" if testing else "."]
    if failure := subprocess.call(install, cwd=CHECKOUT):
        return failure
    if testing:
        # The web package's tests need its tools, and skip on a machine without Node.
        npm, web = shutil.which("npm"), CHECKOUT / "clients/web"
        if npm and (failure := subprocess.call([npm, "ci", "--ignore-scripts"], cwd=web)):
            return failure
        # Many tests wait on a clock, so there is one more process than there are cores.
        together = ["-n", str(min((os.cpu_count() or 1) + 1, 8)), "--dist", "loadfile"]
        return subprocess.call([PYTHON, "-m", "pytest", *(arguments[1:] or together)], cwd=CHECKOUT)
    return subprocess.call([PYTHON, "-m", "cospeech", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
