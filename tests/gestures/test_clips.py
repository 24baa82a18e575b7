"""Users' clips, from their files to the stream."""

import logging
import re
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech import Engine, load_config
from cospeech.assets import SAMPLE
from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.formats.humanoid_glb import animated_mannequin
from cospeech.formats.output import motion_writer
from cospeech.gestures import load_library
from cospeech.gestures.gesture import LIMBS
from cospeech.gestures.gesture_file import GestureFile, Key
from cospeech.gestures.hand_shapes import SHAPE_NAMES
from cospeech.gestures.preview import STROKE_FRAME, preview
from cospeech.gestures.standing import standing
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion, concatenate
from cospeech.pose.rig import at_rest
from gestures.anatomy import Body, steps
from gestures.playing import LIBRARY, play, request, tag, talk
from service.harness import ANY_PORT, RATE, take, until

HEADING = 'format = 1\ndescription = "Hail someone."\ntriggers = ["ahoy there"]\n'
WAVE = preview(LIBRARY["wave"])
T_POSE = at_rest(HUMANOID)
LEFT, RIGHT = LIMBS
PAGE = Path(__file__).parents[2] / "docs/gestures.md"


@pytest.fixture(scope="module")
def talking(model, voice):
    return talk(model, voice)


def save(folder, motion, suffix=".bvh", settings=""):
    folder.mkdir(exist_ok=True)
    motion_writer(suffix)(folder / f"take{suffix}", motion, None)
    (folder / "hail.toml").write_text(f'{HEADING}clip = "take{suffix}"\n{settings}')
    return folder


def loaded(folder, *clip):
    return load_library(save(folder, *clip))["hail"]


def turned(motion, joint, axis, degrees):
    """With one joint turned further, in its parent's axes."""
    rotations = motion.rotations.copy()
    turn = Rotation.from_euler(axis, np.reshape(degrees, (-1, 1)), degrees=True)
    rotations[:, JOINT[joint]] = (turn * Rotation.from_quat(rotations[:, JOINT[joint]])).as_quat()
    return Motion(rotations, motion.root)


def height(motion):
    """Of the right wrist, in each frame."""
    return Body(motion).right.wrist[:, 1]


def largest_step(gesture, talking):
    """Over the ways in which a gesture can begin and end."""
    library, under = {**LIBRARY, "hail": gesture}, talking[: len(gesture.motion) + 80]
    runs = [([tag("hail", 30)], frame) for frame in (None, 26, 33, 38, 45)]
    runs += [([request("hail", 10)], None), ([tag("cheer", 15), tag("hail", 30)], None)]
    runs += [([tag("hail", 30), tag("big", 45)], None)]
    assert play(runs[0][0], under, library=library)[1] == [("hail", 30)]
    motions = [play(cues, under, library=library, interrupt=frame)[0] for cues, frame in runs]
    return max(steps(motion.rotations).max() for motion in motions)


RECORDINGS = {
    "rest to rest": WAVE,
    "seconds of rest": concatenate([standing(100), WAVE, standing(150)]),
    "T pose frames": concatenate([T_POSE, WAVE, T_POSE]),
    "a second of T pose": concatenate([*[T_POSE] * 30, WAVE[20:]]),
    "facing away": turned(WAVE, "hips", "y", 180),
    "turning round": turned(WAVE, "hips", "y", np.linspace(60, 300, len(WAVE))),
    "already raised": WAVE[STROKE_FRAME:],
}


@pytest.mark.parametrize("kind", RECORDINGS)
@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".vrma"])
def test_a_wave_is_a_wave_however_it_was_saved(tmp_path, talking, kind, suffix):
    library = {"hail": loaded(tmp_path, RECORDINGS[kind], suffix)}
    motion, strokes = play([tag("hail", 30)], talking[:130], library=library)

    assert strokes == [("hail", 30)] and steps(motion.rotations).max() < 25
    assert height(motion)[30] > height(WAVE)[STROKE_FRAME] - 0.08
    across = Body(preview(library["hail"])).right.wrist[34:62, 0]
    assert np.count_nonzero(np.diff(across > across.mean())) >= 3
    assert np.array_equal(motion.rotations[:, LEFT], talking.rotations[:130, LEFT])
    assert np.array_equal(motion.rotations[110:], talking.rotations[110:130])
    assert np.abs(Body(motion).turn("chest") - Body(talking[:130]).turn("chest")).max() < 5


def test_a_t_pose_frame_at_a_low_frame_rate_is_dropped_whole(tmp_path):
    clip = save(tmp_path, concatenate([T_POSE, WAVE[::2], T_POSE])) / "take.bvh"
    clip.write_text(re.sub("Frame Time:.*", "Frame Time: 0.066667", clip.read_text()))
    body = Body(preview(load_library(tmp_path)["hail"]))
    assert body.left.wrist[:, 1].max() < 1 and body.right.wrist[STROKE_FRAME, 1] > 1.35


def test_bones_that_were_never_posed_do_not_stick_out(tmp_path):
    motion = WAVE[np.arange(len(WAVE))]
    motion.rotations[:, [*LEFT, *RIGHT[4:]]] = 0, 0, 0, 1
    shown = preview(loaded(tmp_path, motion, ".glb"))
    assert np.array_equal(shown.rotations[:, LEFT], standing(len(shown)).rotations[:, LEFT])
    assert height(shown).max() > 1.4


def test_a_single_pose_is_held(tmp_path):
    raised = height(preview(loaded(tmp_path, WAVE[30:31], ".vrma"))) > 1.4
    assert raised[STROKE_FRAME : STROKE_FRAME + 12].all()


def test_a_bow_keeps_its_depth_and_the_feet_their_place(tmp_path):
    bow = preview(LIBRARY["bow"])
    body = Body(preview(loaded(tmp_path, turned(bow, "hips", "y", 90))))
    assert body.bend("chest").max() == pytest.approx(Body(bow).bend("chest").max(), abs=1)
    assert body.bend("chest")[STROKE_FRAME] > 0.8 * body.bend("chest").max()
    assert np.ptp(body.places["leftFoot"], axis=0).max() < 0.001


@pytest.mark.parametrize("cue", [tag("hail", 30), request("hail", 10)])
def test_a_long_clip_plays_from_its_first_movement_to_its_last(tmp_path, cue):
    parts = [WAVE, preview(LIBRARY["up"]), WAVE]
    library = {"hail": loaded(tmp_path, concatenate(parts))}
    raised = height(play([cue], 400, library=library)[0]) > 1.3
    assert np.count_nonzero(np.diff(raised)) == 2 * len(parts)


def test_the_part_the_stroke_and_the_animation_can_be_given(tmp_path):
    up = preview(LIBRARY["up"])
    recording, start = concatenate([WAVE, up, WAVE]), len(WAVE) / 30
    times = f"start = {start}\nstroke = {start + 40 / 30}\nend = {start + 50 / 30}\n"
    shown = preview(loaded(tmp_path, recording, ".glb", times + 'animation = "gesture"'))
    same = np.vecdot(shown.rotations[28:41, RIGHT], up.rotations[38:51, RIGHT])
    assert np.abs(same).min() > 0.9999 and len(shown) < 80


SWING = np.sin(np.linspace(0, 6 * np.pi, 25))
FAST = {
    "a wave at four times the pace": WAVE[::4],
    "a snap": concatenate([standing(9), preview(LIBRARY["cheer"])[30:32], standing(9)]),
    "cut in mid-move": turned(WAVE[[30] * 25], "rightUpperArm", "z", 50 * SWING),
    "an arm circle": turned(standing(30), "rightUpperArm", "x", np.linspace(0, -360, 30)),
}


@pytest.mark.parametrize("kind", FAST)
def test_a_fast_clip_never_jumps(tmp_path, talking, kind):
    gesture = loaded(tmp_path, FAST[kind])
    assert largest_step(gesture, talking) < 25
    assert height(preview(gesture)).max() > height(FAST[kind]).max() - 0.05


def test_real_mocap(tmp_path, shared, talking):
    wanted = {
        "mocap": ["rocketbox/m_wave_01", "rocketbox/f_wave_02"],
        "mocap-more": ["cmu/141_16", "mesh2motion/victory"],
    }
    for archive, names in wanted.items():
        with tarfile.open(shared / f"data/{archive}.tar.xz") as files:
            for name in names:
                content = files.extractfile(f"{archive}/{name}.bvh").read()
                (save(tmp_path, T_POSE) / "take.bvh").write_bytes(content)
                gesture = load_library(tmp_path)["hail"]
                body = Body(preview(gesture))
                assert max(hand.wrist[STROKE_FRAME, 1] for hand in (body.left, body.right)) > 1.35
                assert largest_step(gesture, talking) < 25, name


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("stroke = 30", r"lasts \d\.\d\d s"),
        ("start = 2\nend = 1", "in that order"),
        ("start = 1\nstroke = 0.5", "in that order"),
        ("end = 60", "in seconds"),
        ("start = -1", "start"),
        ("end = 0.1", "moves no arm"),
        ("strike = 1", "strike"),
        ('animation = "a"', "remove `animation`"),
        ("[[key]]\ntime = 0", "key"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(UserError, match=r"hail\.toml.*" + message):
        loaded(tmp_path, WAVE, ".bvh", settings)


def test_a_clip_that_is_missing_or_of_no_use_is_refused(tmp_path):
    with pytest.raises(UserError, match="over 60 s; choose a part"):
        loaded(tmp_path, concatenate([WAVE] * 25))
    with pytest.raises(UserError, match="moves no arm"):
        loaded(tmp_path, concatenate([T_POSE] * 5))
    for clip, message in {"gone.glb": "cannot read .*gone", "a.fbx": "export it as"}.items():
        (tmp_path / "hail.toml").write_text(f'{HEADING}clip = "{clip}"')
        with pytest.raises(UserError, match=r"hail\.toml.*" + message):
            load_library(tmp_path)
    (tmp_path / "hail.toml").write_text('format = 1\ndescription = " "\nclip = "take.bvh"')
    with pytest.raises(UserError, match="`description` must be one line"):
        load_library(tmp_path)


def test_no_file_is_passed_over_in_silence(tmp_path, caplog):
    animated_mannequin(WAVE).write(tmp_path / "clips/mine/Take.GLB")
    (tmp_path / "hail.toml").write_text(f'{HEADING}clip = "clips/mine/Take.GLB"')
    (tmp_path / "Thumbs.db").touch()
    with caplog.at_level(logging.WARNING):
        load_library(tmp_path)
        assert not caplog.text
        (tmp_path / "toast.toml.txt").touch()
        (tmp_path / "more").mkdir()
        load_library(tmp_path)
    assert "more, toast.toml.txt" in caplog.text
    (tmp_path / "salute.VRMA").touch()
    with pytest.raises(UserError, match=r'no gesture uses .*clip = "salute.VRMA"'):
        load_library(tmp_path)


@pytest.fixture
def config(tmp_path):
    save(tmp_path / "mine", RECORDINGS["T pose frames"], ".vrma")
    sockets = f'publish = "{ANY_PORT}"\nlisten = "{ANY_PORT}"\nrecognition = false\n'
    (path := tmp_path / "config.toml").write_text(sockets + 'gestures = "mine"')
    return path


def test_generate_cues_it_by_tag_and_by_trigger(config, tmp_path):
    words, output = tmp_path / "words.tsv", tmp_path / "out.npz"
    words.write_text("2\t2.4\t[hail] sailor.\n9\t9.3\tAhoy\n9.3\t9.6\tthere!\n")
    arguments = ["generate", SAMPLE, "--words", words, "--config", config, "-o", output]
    assert main(list(map(str, arguments))) == 0
    saved = np.load(output)
    assert saved["gesture_names"].tolist() == ["hail", "hail"]
    assert saved["gesture_times"] == pytest.approx([2, 9], abs=0.04)
    assert height(Motion(saved["rotations"], saved["root"]))[[60, 270]].min() > 1.35


def test_an_engine_cues_it_by_request_by_tag_and_by_trigger(config, voice):
    events = []
    with (
        Engine(load_config(config)) as engine,
        engine.client() as client,
        engine.subscriber(on_event=events.append) as subscriber,
    ):

        def pose_at_next_stroke():
            events.clear()
            until(lambda: take(subscriber, 1) and any(e.type == "gesture" for e in events))
            assert [event.text for event in events if event.type == "gesture"] == ["hail"]
            pose = Motion.of(take(subscriber, 2))
            client.interrupt()
            return pose

        client.say(voice[:RATE], RATE, [])
        take(subscriber, 1)
        client.say(voice[: 2 * RATE], RATE, [("Ahoy", 1, 1.3), ("there!", 1.3, 1.6)])
        poses = [pose_at_next_stroke()]
        client.say(voice[: 2 * RATE], RATE, [("[hail] sailor", 1, 1.3)])
        poses.append(pose_at_next_stroke())
        client.gesture("hail")
        poses.append(pose_at_next_stroke())
    assert height(concatenate(poses)).min() > 1.3


def test_the_manuals_examples_work(tmp_path):
    page = PAGE.read_text("utf-8")
    examples = re.findall(r"```toml\n(# (\S+)\n.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```toml") == 4
    for text, name in examples:
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
        if clip := tomllib.loads(text).get("clip"):
            motion_writer(Path(clip).suffix)(path.parent / clip, WAVE, None)
    settings = load_config(tmp_path / "config.toml")
    library = load_library(settings.gestures, settings.gestures_off)
    assert LIBRARY.keys() - library.keys() == {"ok", "thumbs_up"}
    own = library.keys() - LIBRARY.keys()
    assert len(own) == 3
    for name in own:
        motion = preview(library[name])
        assert 2 < steps(motion.rotations).max() < 25 and Body(motion).depth().max() < 0.005
    for word in (*GestureFile.__struct_fields__, *Key.__struct_fields__, *SHAPE_NAMES, *LIBRARY):
        assert f"`{word}`" in page or f"`[[{word}]]`" in page
