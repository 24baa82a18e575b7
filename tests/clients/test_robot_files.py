"""What --simulate saves, and the example in the manual."""

import re
from pathlib import Path

import av
import mujoco
import numpy as np
import pytest
import soundfile

from clients import peers
from clients.robots import COMMAND, TOY, TOY_MAPPING, assert_safe, gesture, held, stick_h1
from cospeech.cli import main
from cospeech.formats.npz import write_npz
from cospeech_robot import load_robot
from cospeech_robot.video import ANGLES, robot_figure

FRAMES = 66


@pytest.fixture(scope="module")
def toy():
    return load_robot(TOY, TOY_MAPPING)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The left arm is held out to the side, and the right one hangs."""
    folder = tmp_path_factory.mktemp("saved")
    write_npz(folder / "in.npz", held(FRAMES, rightUpperArm=(0, 0, 80)))
    soundfile.write(folder / "in.wav", 0.3 * np.sin(np.arange(40000) / 5), 16000)
    files = {"simulate": "in.npz", "audio": "in.wav", "trajectory": "out.csv", "video": "out.mp4"}
    options = [f"--{option}={folder / name}" for option, name in files.items()]
    assert main([*COMMAND, "--rate", "50", *options]) == 0
    return folder


def test_the_trajectory_runs_from_rest_to_rest_within_the_limits(toy, saved):
    table = np.genfromtxt(saved / "out.csv", delimiter=",", names=True)
    angles, velocities = (
        np.column_stack([table[f"{joint}_{unit}"] for joint in toy.joints])
        for unit in ("rad", "rad_per_s")
    )
    assert table["time_s"] == pytest.approx(np.arange(len(table)) / 50)
    assert set(table["format_version"]) == {1}
    assert_safe(toy, angles, 50)
    assert angles[0] == pytest.approx(toy.rest)
    assert np.interp(2, table["time_s"], table["left_roll_rad"]) == pytest.approx(1.57, abs=0.02)
    assert angles[-1] == pytest.approx(toy.rest, abs=0.005)
    assert angles[0] + velocities.cumsum(0) / 50 == pytest.approx(angles)
    assert not velocities[-1].any()


def test_the_video_shows_the_robot_taking_the_mannequins_pose(saved):
    with av.open(str(saved / "out.mp4")) as container:
        assert container.streams.audio
        frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    assert len(frames) == FRAMES

    def reach(frame, panel):
        """How much further the figure reaches to the viewer's right than to the left, in pixels."""
        picture = np.hsplit(frames[frame], 2)[panel]
        columns = np.flatnonzero((picture < 190).any(0)) - picture.shape[1] / 2
        return columns.max() + columns.min()

    assert reach(0, 0) > 80
    assert abs(reach(0, 1)) < 20  # The robot starts at rest.
    assert reach(-1, 1) > 80


def test_each_shape_is_drawn_where_mujoco_has_it(toy):
    angles = toy.rest + np.random.default_rng(0).uniform(-1, 1, len(toy.rest))
    motion, figure = gesture(1), robot_figure(toy)
    motion.channels[ANGLES] = angles[None]
    vertices = next(figure.poses(motion))[0].T
    parts = np.split(vertices, np.cumsum([len(part.mesh.vertices) for part in figure.parts])[:-1])
    centres = [(part.min(0) + part.max(0)) / 2 for part in parts]
    x, y, z = toy.place(mujoco.MjData(toy.model), angles).geom_xpos[toy.shapes()].T
    assert centres == pytest.approx(np.c_[y, z, x], abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--video a.mp4", "add --simulate"),
        ("--simulate a.npz --audio a.wav", "add --video"),
        ("--simulate a.npz --trajectory a.npz", "end its name in .csv"),
        ("--simulate a.npz --video a.mp4 --audio ./a.mp4", "replace its own sound"),
        ("--simulate a.npz --ros-trajectory /arms", "publishes nothing"),
        ("--start a.json --ros-trajectory /arms", "leave out --start"),
        ("--ros /a --ros-trajectory /b", "one kind of command"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message, capsys):
    assert main([*COMMAND, *options.split()]) == 1
    assert message in capsys.readouterr().err


def test_the_manuals_example_follows_the_stream_and_ends_at_rest(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/robot.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    robot, sent = load_robot(stick_h1(tmp_path / "h1.urdf")), []
    monkeypatch.chdir(tmp_path)
    with peers.publishing(peers.looping(gesture(1))) as address:
        assert "Subscriber()" in example
        exec(example.replace("Subscriber()", f"Subscriber({address!r})"), {"print": sent.append})
    angles = np.array([[step[joint] for joint in robot.joints] for step in sent])
    assert_safe(robot, angles)
    assert np.abs(angles - robot.rest).max() > 0.5
    assert angles[-1] == pytest.approx(robot.rest, abs=0.005)
