"""Angles are measured with forward kinematics, which the layer does not use."""

import numpy as np
import pytest

from cospeech import LIVE, WINDOW, GestureStream, UserError
from cospeech.perform.draft import fill_orders
from cospeech.perform.layer import Context, Direction, Frames
from cospeech.perform.layers.gaze import GazeLayer
from cospeech.perform.stream import give_out
from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion, concatenate

RATE = 16000
FORWARD = np.array([0.0, 0, 1])


def facing(motion, joint="head"):
    return quat.rotate(motion.world_rotations()[:, JOINT[joint]], FORWARD)


def yaw(motion, joint="head"):
    x, _, z = facing(motion, joint).T
    return np.degrees(np.arctan2(x, z))


def whole(model, audio, schedule=WINDOW, style=None):
    stream = GestureStream(model, schedule)
    stream.set_style(style)
    stream.push_audio(audio)
    return stream.pull()


@pytest.mark.parametrize(
    ("schedule", "style"), [(WINDOW, "calm"), (WINDOW, "lively"), (LIVE, None)]
)
def test_the_character_faces_its_listener(model, voice, schedule, style):
    motion = whole(model, np.append(voice, np.zeros(4 * RATE)), schedule, style)
    assert np.median(np.abs(yaw(motion))) < 3
    assert np.abs(yaw(motion)).max() < 15


def test_the_small_motion_of_the_head_is_kept_and_a_lasting_turn_is_not():
    rotations = np.tile(quat.IDENTITY, (150, len(JOINT), 1))
    wobble = np.radians(-15 + 3 * np.sin(np.arange(150) / 4))
    rotations[:, JOINT["head"]] = quat.from_rotvec(wobble[:, None] * (0, 1, 0))
    raw = Motion(rotations, np.tile(HUMANOID.offsets[0], (150, 1)))
    frames, layer = Frames(raw.rotations[None].copy(), raw.root[None]), GazeLayer()
    context = Context(np.zeros(1, int), np.ones((1, 150), bool), [Direction()])
    layer.apply(frames, context, [layer.new_state()])
    own = Motion(frames.rotations[0], raw.root)
    assert abs(np.median(yaw(own))) < 1
    assert np.corrcoef(np.diff(yaw(own)), np.diff(yaw(raw)))[0, 1] > 0.9
    assert yaw(own).std() > 0.7 * yaw(raw).std()
    untouched = slice(JOINT["head"] + 1, None)
    np.testing.assert_array_equal(own.rotations[:, untouched], raw.rotations[:, untouched])


@pytest.mark.parametrize(("aside", "height"), [(60, 1.65), (-60, 1.65), (25, 0.9), (-40, 2.4)])
def test_a_target_is_faced_within_seven_tenths_of_a_second(model, voice, aside, height):
    target = np.array([2 * np.sin(np.radians(aside)), height, 2 * np.cos(np.radians(aside))])
    stream = GestureStream(model, LIVE)
    stream.push_audio(voice[: 2 * RATE])
    before = stream.pull()
    stream.look(target)
    stream.push_audio(voice[2 * RATE : 5 * RATE])
    turned = stream.pull()
    stream.look(None)
    stream.push_audio(voice[5 * RATE : 6 * RATE])
    back = stream.pull()

    eyes = turned.positions()[:, JOINT["head"]] + (0, 0.08, 0)
    cosines = (facing(turned) * quat.normalised(target - eyes)).sum(-1)
    assert np.degrees(np.arccos(cosines[20:])).max() < 8
    chest, neck, head = (yaw(turned, j)[30:].mean() / aside for j in ("upperChest", "neck", "head"))
    assert 0.1 < chest < neck - 0.1 < head - 0.3
    assert np.abs(yaw(back)[20:]).max() < 8
    motion = concatenate([before, turned, back])
    assert np.abs(np.diff(yaw(motion))).max() < 12
    assert measures.foot_speed(motion.positions()) < 1


@pytest.mark.parametrize("target", [(0, 1.6, -3), (0, 9, 0), (0, 1.667, 0.008)])
def test_a_target_out_of_reach_does_not_wring_the_neck(model, voice, target):
    stream = GestureStream(model)
    stream.look(target)
    stream.push_audio(voice[: 5 * RATE])
    turns = quat.to_rotvec(stream.pull().rotations[:, : JOINT["head"] + 1])
    assert np.degrees(np.linalg.norm(turns, axis=-1)).max() < 60


@pytest.mark.parametrize("target", [(1, 2), (0, np.nan, 1), (np.inf, 0, 0)])
def test_a_target_that_is_no_place_is_refused(model, target):
    with pytest.raises(UserError, match="metres"):
        GestureStream(model).look(target)


@pytest.mark.parametrize("hop", [1, 7])
def test_the_layers_give_the_same_frames_in_steps_of_any_length(model, voice, hop):
    def run(hop):
        stream, parts = GestureStream(model), []
        stream.push_audio(voice[: 8 * RATE])
        for target in (None, (2, 1, 1)):
            stream.look(target)
            stream.gesture("you")
            fill_orders([order := stream.order()])
            stream.draft.receive(order)
            while stream.draft.waiting:
                parts += give_out([stream], [hop])
        return concatenate(parts)

    np.testing.assert_allclose(run(hop).rotations, run(120).rotations, atol=1e-4)
