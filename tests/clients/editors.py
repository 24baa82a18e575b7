"""Unity's and Unreal's engine-free code, compiled, and characters in each editor's axes."""

import itertools
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients.peers import Program
from files import rigs

HERE = Path(__file__).parent
UNITY_PACKAGE = HERE.parents[1] / "clients/unity"
PORTABLE = HERE.parents[1] / "clients/unreal/Cospeech/Source/Cospeech/Private/Portable"
_BUILD = tempfile.TemporaryDirectory()


def _compile(compiler, *arguments):
    if not shutil.which(compiler) or not Path("/proc/self").exists():
        pytest.skip(f"needs Linux and {compiler}; see .ci/install-clients.sh")
    subprocess.run([compiler, *arguments], check=True, cwd=_BUILD.name)


@cache
def unity_probe():
    sources = [*UNITY_PACKAGE.glob("Runtime/Core/*.cs"), HERE / "unity/Probe.cs"]
    _compile("mcs", "-warnaserror", "-r:System.Numerics", "-out:probe.exe", *sources)
    _compile("mcs", "--parse", *UNITY_PACKAGE.glob("Runtime/*.cs"))
    return "mono", Path(_BUILD.name, "probe.exe")


@cache
def unreal_probe():
    like_unreal = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wshadow", "-Werror"]
    checked = ["-fsanitize=address", "-D_GLIBCXX_ASSERTIONS"]
    together = [f"-include{source}" for source in PORTABLE.glob("*.cpp")]  # as Unreal builds them
    probe = HERE / "unreal/Probe.cpp"
    _compile(
        "g++", *like_unreal, *checked, *together, f"-I{PORTABLE}", probe, "-oprobe", "-pthread"
    )
    return (Path(_BUILD.name, "probe"),)


@dataclass
class Editor:
    probe: object
    name: object  # of a humanoid joint
    axes: np.ndarray  # from ours to a character's own space


UNITY = Editor(unity_probe, rigs.unity, np.diag([-1, 1, 1]))
UNREAL = Editor(unreal_probe, rigs.unreal, 100 * np.eye(3)[[0, 2, 1]])  # meshes face +Y


class Game(Program):
    """A probe that directs an agent as game code would, on the test's commands."""

    def __init__(self, folder, *command):
        super().__init__(*command)
        self._clips = (folder / f"clip{number}" for number in itertools.count())

    def do(self, *words):
        print(*words, sep="\t", file=self.stdin, flush=True)

    def say(self, samples, rate=16000, text=""):
        """`samples` is (samples,) or (samples, channels). Returns the utterance's name."""
        self._send_clip("say", samples, rate, text)
        return self.next("said ")

    def hear(self, samples, rate=16000):
        self._send_clip("hear", samples, rate)

    def _send_clip(self, command, samples, *rest):
        samples.astype("<f4").tofile(path := next(self._clips))
        self.do(command, path, samples.shape[1] if samples.ndim > 1 else 1, *rest)

    def next(self, start=""):
        return next(self.lines(start))

    def until(self, start):
        """The lines before the next one that begins with `start`."""
        return list(itertools.takewhile(lambda line: not line.startswith(start), self.lines()))


class Puppet:
    """A character in an editor. Each of its bones has axes of its own, unless `turns` are given."""

    def __init__(self, editor, figure, folder, turns=None, name=None):
        self.editor, self.figure, self._path = editor, figure, folder / "rig.txt"
        self.points = figure.points @ editor.axes.T
        self.turns = Rotation.random(len(figure.joints), rng=3) if turns is None else turns
        names = figure.named(name or editor.name)
        rows = np.column_stack([names, figure.parents, self.points, self.turns.as_quat()])
        np.savetxt(self._path, rows, "%s")

    def following(self, address, *options):
        return Program(*self.editor.probe(), "follow", address, self._path, *options)

    def directing(self, addresses, agent="default"):
        return Game(
            self._path.parent, *self.editor.probe(), "direct", *addresses, agent, self._path
        )

    def shown(self, probe, count):
        """The next poses' times, and where they put each joint, in our axes."""
        rows = np.array([line.split() for line in itertools.islice(probe.lines("pose "), count)])
        assert len(rows) == count, "the probe ended"
        times, hips, rotations = np.split(rows.astype(float), [1, 4], axis=1)
        self.rotations = rotations.reshape(count, -1, 4)
        parents = self.figure.parents
        offsets = self.turns[parents].inv().apply(self.points - self.points[parents])
        matrices = list(map(rigs.matrix, [hips, *offsets[1:]], self.rotations.swapaxes(0, 1)))
        found = rigs.positions(self.figure.joints, parents, matrices)
        to_ours = np.linalg.inv(self.editor.axes).T
        return times[:, 0], {joint: points @ to_ours for joint, points in found.items()}
