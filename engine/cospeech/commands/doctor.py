"""Show the audio devices and backends that work here, and what is missing."""

import argparse
import os
import platform
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from cospeech.choices import BACKENDS
from cospeech.errors import UserError

_EXTRAS = {"train": "torch", "paper": "transformers", "robot": "mujoco", "gpu": "tensorrt"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the starter")


def run(arguments: argparse.Namespace) -> None:
    from importlib import metadata

    from cospeech.audio.devices import describe_devices
    from cospeech.model import backends
    from cospeech.model.backends.cuda import SWAP
    from cospeech.model.bundle import Bundle

    bundle = Bundle(arguments.model)

    def backend(name: str) -> str:
        distilled = name != "torch" and bool(bundle.manifest.sampler_steps)
        opened = backends.open_backend(name, bundle, distilled, 1)
        job = opened, bundle, distilled
        return (
            f"{opened.name}, {1000 * backends.seconds_of(*job):.1f} ms a "
            f"{'window' if distilled else 'teacher step'}, error {backends.error_of(*job):.0e}"
        )

    def runtime() -> str:
        found = set(metadata.packages_distributions()["onnxruntime"])
        if len(found) > 1:
            raise UserError(f"{' and '.join(sorted(found))} overwrite each other; run: {SWAP}")
        return " ".join(f"{name} {metadata.version(name)}" for name in found)

    def extra(name: str) -> str:
        if not find_spec(_EXTRAS[name]):
            raise UserError(f'in the checkout, run: pip install ".[{name}]"')
        return "installed"

    print(f"cospeech {metadata.version('cospeech')}, Python {platform.python_version()}, ", end="")
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    print(f"{bundle.folder}: {', '.join(bundle.manifest.modes)}; {', '.join(bundle.speakers)}")
    checks: dict[str, Callable[[], str]] = {"audio": describe_devices, "runtime": runtime}
    checks |= {f"backend {name}": partial(backend, name) for name in BACKENDS}
    checks |= {f"extra {name}": partial(extra, name) for name in _EXTRAS}
    for name, check in checks.items():
        try:
            print(f"ok       {name}: {check()}")
        except (UserError, ImportError) as error:
            print(f"missing  {name}: {error}")
