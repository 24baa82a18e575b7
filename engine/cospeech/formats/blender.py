"""Find Blender, and have it convert a character between FBX and GLB."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cospeech.errors import UserError

SETTING = "COSPEECH_BLENDER"
# Its installers for macOS and Windows do not put it on the PATH.
_USUAL_PLACES = {
    "/Applications": "Blender*.app/Contents/MacOS/Blender",
    "C:/Program Files": "Blender Foundation/Blender*/blender.exe",
    "C:/Program Files (x86)": "Steam/steamapps/common/Blender/blender.exe",
}
_SCRIPT = Path(__file__).with_name("blender_script.py")
_TIME_LIMIT = 600  # seconds


def find_blender(purpose: str) -> str:
    if stated := os.environ.get(SETTING):
        if not (program := shutil.which(Path(stated).expanduser())):
            raise UserError(f"{SETTING} is {stated}, which is not a program; set it to Blender's")
        return str(program)
    usual = [
        str(p) for folder, pattern in _USUAL_PLACES.items() for p in Path(folder).glob(pattern)
    ]
    if not (found := shutil.which("blender") or max(usual, default=None)):
        raise UserError(
            f"{purpose} needs Blender, which was not found; install it from blender.org, and put "
            f"it on the PATH or set {SETTING} to the program. GLB needs no Blender"
        )
    return found


def converted(content: bytes, source: str, target: str, purpose: str) -> bytes:
    """From the suffix `source` to `target`. `purpose` starts the messages: "reading hero.fbx"."""
    program = find_blender(purpose)
    # A Linux distribution's Blender takes the libraries of the first Python that it comes across,
    # which must not be ours.
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONHOME", "PYTHONPATH")}
    if os.name == "posix":
        environment["PATH"] = os.pathsep.join(["/usr/bin", os.environ.get("PATH", "")])
    with tempfile.TemporaryDirectory(prefix="cospeech-") as folder:
        given, made = Path(folder, "character" + source), Path(folder, "converted" + target)
        given.write_bytes(content)
        command = [program, "--background", "--factory-startup", "-noaudio"]
        command += [
            "--python-exit-code",
            "1",
            "--python",
            str(_SCRIPT),
            "--",
            str(given),
            str(made),
        ]
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                timeout=_TIME_LIMIT,
                errors="replace",
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            reason = getattr(error, "strerror", f"it took over {_TIME_LIMIT} s")
            raise UserError(
                f"{purpose} failed in {program} ({reason}); check that it runs"
            ) from error
        if done.returncode or not made.exists():
            lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
            errors = [line for line in lines if "Error: " in line and "script failed" not in line]
            reason = (errors or lines or [f"exit code {done.returncode}"])[-1][:200]
            raise UserError(
                f"{purpose} failed in {program} ({reason}); try a newer Blender, or GLB"
            )
        return made.read_bytes()
