"""Run the tools of clients/web."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "clients" / "web"


def run(program, *arguments, **options):
    if not shutil.which(program) or not (PACKAGE / "node_modules").is_dir():
        pytest.skip("needs Node; with that, run: npm --prefix clients/web ci")
    command = [shutil.which(program), *map(str, arguments)]
    options = {"cwd": PACKAGE, "timeout": 600} | options
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


@cache
def built_tests():
    run("node", "build.js", "tests")
    return PACKAGE / "build"


def socket_of(gateway):
    return gateway.url.replace("http", "ws") + "/socket"
