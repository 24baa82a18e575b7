"""The layer is driven with signals of the test's own, so nothing here leans on a model's habits."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech import LIVE, GestureStream, Performer, UserError
from cospeech.face.expressions import EXPRESSIONS, FOR_GESTURE
from cospeech.face.lips_shapes import VISEME_SHAPES, VISEMES
from cospeech.gestures import load_library
from cospeech.perform.layer import PARTNER, PITCH, STRESS, Context, Direction, Frames, GestureCue
from cospeech.perform.layers.expression import ExpressionLayer
from cospeech.perform.layers.gaze import GazeLayer
from cospeech.perform.layers.gestures import GestureLayer
from cospeech.perform.passage import Passage
from cospeech.perform.timeline import Timeline
from cospeech.pose.face import FACE, FACE_NAMES, SHAPE
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech.speech.words import Word

LIBRARY = load_library()
EXPRESSION = ExpressionLayer(LIBRARY)
WITH_BODY = (GazeLayer(), GestureLayer(LIBRARY), EXPRESSION)
MINUTE = 1800
MOUTH = [SHAPE[name] for name in FACE_NAMES if name.startswith(("mouth", "jaw"))]


@dataclass
class Scene:
    """What one agent says, hears and is told."""

    frames: int
    seed: int = 0
    orders: dict = field(default_factory=dict)  # for a frame, the changes to the direction
    cues: list = field(default_factory=list)

    def __post_init__(self):
        self.voice, self.partner = np.zeros((2, self.frames), bool)
        self.stress, self.pitch = np.zeros((2, self.frames), np.float32)
        self.lips = np.zeros((self.frames, len(SHAPE)), np.float32)
        self.rotations = np.tile(np.float32([0, 0, 0, 1]), (self.frames, len(JOINT), 1))
        self.root = np.tile(HUMANOID.offsets[0], (self.frames, 1))
        self.timeline = Timeline()

    def say(self, first, end, known=False):
        self.voice[first:end] = True
        if known:
            self.timeline.add_audio(np.zeros(first * 1600 // 3, np.float32))
            passage = Passage()
            self.timeline.add_audio(np.zeros((end - first) * 1600 // 3, np.float32), passage)
            self.timeline.end(passage, "finished")
        return self


def play(scenes, hop=120, layers=(EXPRESSION,)):
    """A motion for each scene. They are equally long, and are played as one batch."""
    count = scenes[0].frames
    starts = sorted({*range(0, count, hop), *(frame for s in scenes for frame in s.orders)})
    directions = [Direction(scene.seed) for scene in scenes]
    states = [[layer.new_state() for _ in scenes] for layer in layers]
    steps = []
    for first, end in zip(starts, [*starts[1:], count], strict=True):

        def rows(name, first=first, end=end):
            return np.array([getattr(scene, name)[first:end] for scene in scenes])

        for index, scene in enumerate(scenes):
            cues = [cue for cue in scene.cues if first <= cue.start < end]
            changes = {"cues": cues, "interrupted": False} | scene.orders.get(first, {})
            directions[index] = replace(directions[index], **changes)
        channels = {name: rows(name)[..., None] for name in (STRESS, PITCH, PARTNER)}
        frames = Frames(rows("rotations"), rows("root"), channels | {FACE: rows("lips")})
        timelines = [scene.timeline for scene in scenes]
        context = Context(np.full(len(scenes), first), rows("voice"), directions, timelines)
        for layer, own in zip(layers, states, strict=True):
            layer.apply(frames, context, own)
        steps.append((frames.rotations, frames.root, frames.channels[FACE]))
    whole = (np.concatenate(parts, 1) for parts in zip(*steps, strict=True))
    return [Motion(r, root, channels={FACE: face}) for r, root, face in zip(*whole, strict=True)]


def value(motion, name):
    return motion.channels[FACE][:, SHAPE[name]]


def blinks(motion):
    return np.flatnonzero(np.diff((value(motion, "eyeBlinkLeft") > 0.7).astype(int)) > 0) + 1


def eyes(motion):
    """(frames, 2) degrees left and up, in the head."""
    left = value(motion, "eyeLookOutLeft") - value(motion, "eyeLookInLeft")
    return 30 * np.c_[left, value(motion, "eyeLookUpLeft") - value(motion, "eyeLookDownLeft")]


def degrees_off(motion, target=(0, 1.6, 1000)):
    """Between the line of sight and a target, by forward kinematics."""
    head = Rotation.from_quat(motion.world_rotations()[:, JOINT["head"]])
    sight = (head * Rotation.from_euler("YX", eyes(motion) * (1, -1), True)).apply([0, 0, 1])
    wanted = target - (motion.positions()[:, JOINT["head"]] + (0, 0.08, 0))
    cosines = (sight * wanted).sum(1) / np.linalg.norm(wanted, axis=1)
    return np.degrees(np.arccos(cosines.clip(max=1)))


def phrases(frames, seed):
    """True in phrases of 0.3 to 3 s, with pauses of 0.1 to 1.2 s."""
    lengths = np.random.default_rng(seed).integers((3, 9), (36, 90), (frames // 12, 2)).ravel()
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)[:frames]


def in_state(state, seed, frames=MINUTE):
    scene = Scene(frames, seed)
    if state in ("speaking", "still"):
        scene.voice = phrases(frames, seed)
        scene.stress[::17] = scene.voice[::17] * 0.9
    if state == "listening":
        scene.partner = phrases(frames, seed)
    if state == "looking about":
        scene.orders = {f: {"look": ((-1) ** (f // 30), 1.6, 2)} for f in range(0, frames, 30)}
    scene.orders |= {"thinking": {0: {"thinking": True}}, "still": {0: {"intensity": 0}}}.get(
        state, {}
    )
    return scene


STATES = ["idle", "speaking", "listening", "thinking", "looking about", "still"]


@pytest.mark.parametrize("state", STATES)
def test_every_minute_has_10_to_25_irregular_blinks(state):
    for motion in play([in_state(state, seed) for seed in range(12)]):
        gaps = np.diff(blinks(motion))
        assert 10 <= len(gaps) + 1 <= 25
        assert gaps.std() / gaps.mean() > 0.4


def test_blinks_close_quickly_open_slowly_and_are_sometimes_double():
    motions = play([Scene(MINUTE, seed) for seed in range(8)])
    gaps = np.concatenate([np.diff(blinks(motion)) for motion in motions])
    assert 0.02 < (gaps < 15).mean() < 0.15
    lid, shut = value(motions[0], "eyeBlinkRight"), blinks(motions[0])[0]
    assert lid[shut] == 1 and lid[shut - 2] < 0.05 and lid[shut + 3] > 0.3 > lid[shut + 5]


def test_blinks_gather_at_pauses_and_at_large_shifts_of_gaze():
    talkers = [Scene(MINUTE, seed) for seed in range(8)]
    for scene in talkers:
        scene.voice[:] = np.arange(MINUTE) % 90 < 75
    at = np.concatenate([blinks(motion) for motion in play(talkers)])
    assert (at % 90 >= 75).mean() > 2 * 15 / 90
    turns = {f: {"look": ((-1) ** (f // 150), 1.6, 2)} for f in range(0, MINUTE, 150)}
    at = np.concatenate([blinks(m) for m in play([Scene(MINUTE, s, turns) for s in range(8)])])
    assert (at % 150 < 3).sum() > 0.5 * 8 * len(turns)


def test_the_eyes_hold_the_listener_as_the_head_moves_and_are_never_still():
    scene = Scene(300)
    angles = np.sin(np.arange(300)[:, None] / (9, 14, 20)) * (8, 5, 8)
    for joint in ("chest", "head"):
        scene.rotations[:, JOINT[joint]] = Rotation.from_euler("yxz", angles, True).as_quat()
    moving, still = play([scene, Scene(300)])
    assert np.abs(eyes(moving)).max() > 14
    assert np.percentile(degrees_off(moving), 95) < 4
    assert 5 <= (np.abs(np.diff(eyes(still)[:, 0])) > 0.2).sum() / 2 <= 25


@pytest.mark.parametrize("drop", [0, 0.4], ids=["standing", "seated"])
def test_the_eyes_lead_the_head_to_a_target(drop):
    target = (1.0, 1.2, 1.5)
    scene = Scene(90, orders={30: {"look": target}})
    scene.root[:, 1] -= drop
    [motion] = play([scene], layers=WITH_BODY)
    assert value(motion, "eyeLookOutLeft")[30] > 0.8 and value(motion, "eyeLookInRight")[30] > 0.8
    assert degrees_off(motion, target)[34:].max() < 7
    assert np.abs(eyes(motion)[60:]).max() < 5, "the head has arrived, so the eyes are central"


def test_the_lids_follow_the_eyes_down():
    scene = Scene(20)
    scene.rotations[:, JOINT["head"]] = Rotation.from_euler("x", -20, True).as_quat()
    [motion] = play([scene])
    assert value(motion, "eyeLookDownRight").min() > 0.6
    assert 0.1 < value(motion, "eyeBlinkRight").min() < 0.2


def test_most_turns_start_with_a_glance_away_and_all_end_on_the_listener():
    long = play([Scene(120, seed).say(15, 75, known=True) for seed in range(40)])
    assert 0.7 < np.mean([degrees_off(motion)[25] > 9 for motion in long]) < 1
    assert max(degrees_off(motion)[64:].max() for motion in long) < 4
    short = play([Scene(120, seed).say(15, 45, known=True) for seed in range(40)])
    assert np.mean([degrees_off(motion).max() > 9 for motion in short]) < 0.4


def test_a_file_of_one_short_line_seldom_glances_away():
    scenes = [Scene(36, seed, {0: {"known_ahead": True}}).say(3, 33) for seed in range(40)]
    for scene in scenes:
        scene.timeline.add_audio(np.zeros(19200, np.float32))
    assert np.mean([np.abs(eyes(motion)).max() > 9 for motion in play(scenes)]) < 0.4


def test_a_pause_brings_the_eyes_back_when_the_end_is_not_known():
    motions = play([Scene(90, seed).say(15, 35) for seed in range(10)])
    assert sum(degrees_off(motion)[34] > 9 for motion in motions) > 5
    assert max(degrees_off(motion)[45:].max() for motion in motions) < 4


def test_thinking_looks_away_to_the_side_of_the_head_until_it_ends():
    scenes = [Scene(300, s, {30: {"thinking": True}, 240: {"thinking": False}}) for s in range(4)]
    for scene in scenes:
        scene.rotations[:, JOINT["head"]] = Rotation.from_euler("y", -6, True).as_quat()
    for motion in play(scenes):
        assert np.percentile(degrees_off(motion)[34:240], 5) > 10
        assert eyes(motion)[50:240, 0].max() < -5
        assert value(motion, "browDownRight")[50:240].min() > 0.3
        assert (
            degrees_off(motion)[252:].max() < 4 and not value(motion, "browDownRight")[255:].any()
        )


def test_a_listener_attends_with_its_eyes_and_its_mouth_does_not_move():
    scene = Scene(300)
    scene.partner[30:200] = phrases(170, 1)
    [motion] = play([scene])
    assert value(motion, "cheekSquintLeft")[[0, 100, 299]] == pytest.approx([0, 0.2, 0])
    assert not np.ptp(motion.channels[FACE][:, MOUTH], axis=0).any()
    assert degrees_off(motion).max() < 4


@pytest.mark.parametrize(
    ("stress", "intensity", "peak"), [(0.9, 1, 0.38), (0.5, 1, 0), (0.9, 0, 0), (0.9, 2, 0.57)]
)
def test_brows_rise_on_strong_accents_by_the_intensity(stress, intensity, peak):
    scene = Scene(90, orders={0: {"intensity": intensity}}).say(10, 80)
    scene.stress[40:45] = stress
    brow = value(play([scene])[0], "browOuterUpLeft")
    assert brow[40:46].max() == pytest.approx(peak, rel=0.25)
    assert not brow[:40].any() and not brow[60:].any()


@pytest.mark.parametrize(("last_pitch", "asks"), [(0.5, True), (0.06, False), (-0.4, False)])
def test_brows_rise_after_a_final_rise_of_pitch(last_pitch, asks):
    scene = Scene(150).say(10, 70)
    scene.pitch[10:68] = np.interp(np.arange(10, 68), [60, 67], [0.05, last_pitch])
    brow = value(play([scene])[0], "browOuterUpLeft")
    assert (brow[85] > 0.4) == asks and not brow[120:].any()


@pytest.mark.parametrize("hop", [1, 120])
@pytest.mark.parametrize("utterance", [False, True])
@pytest.mark.parametrize(
    ("text", "rises"), [("Is it?", 55), ("\u597d\u5417\uff1f", 55), ("Tea? Yes", 30), ("It is.", 0)]
)
def test_a_question_mark_raises_the_brows_and_a_full_stop_overrules_the_pitch(
    text, rises, utterance, hop
):
    scene = Scene(150).say(15, 70, known=utterance)
    scene.pitch[15:68] = np.interp(np.arange(15, 68), [58, 65], [0.05, 0.6])
    passage, start = (scene.timeline.passages[0], 0) if utterance else (None, 0.5)
    scene.timeline.add_words([Word(text, start, start + 1.85)], passage)
    brow = value(play([scene], hop)[0], "browOuterUpLeft")
    assert abs((brow > 0).argmax() - rises) <= 3 and (brow.max() > 0.4) == bool(rises)
    assert not brow[rises + 58 :].any()


def test_a_flood_of_question_marks_is_a_few_questions():
    passage = Passage()
    passage.add_words([Word("a?" * 499, 0, 1)] * 10)
    assert 1 <= len(passage.punctuation.questions) <= 31


def test_without_a_face_questions_do_not_pile_up(model):
    stream = GestureStream(model, LIVE, performer=Performer(face=False))
    stream.push_words([Word("Why?", 0, 0.1)])
    stream.push_audio(np.zeros(3200))
    stream.pull()
    assert not stream.timeline.whole_stream.punctuation.questions


def test_misread_frames_of_pitch_are_no_question():
    scene = Scene(120).say(10, 70)
    scene.pitch[10:70], scene.pitch[[67, 69]] = -0.1, 0.5
    assert not value(play([scene])[0], "browOuterUpLeft").any()


def test_each_expression_goes_with_gestures_that_exist_and_none_has_two():
    assert set(FOR_GESTURE) <= set(LIBRARY)
    assert len(FOR_GESTURE) == sum(len(each.gestures) for each in EXPRESSIONS.values())


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("wave", "cheekSquintLeft"),
        ("laugh", "cheekSquintRight"),
        ("sorry", "browInnerUp"),
        ("think", "browDownRight"),
        ("warn", "browDownLeft"),
        ("shrug", "mouthFrownLeft"),
    ],
)
def test_an_expression_rises_before_its_stroke_and_fades_after_the_gesture(name, shape):
    [motion] = play([Scene(150, cues=[GestureCue(name, 16, 40)])], layers=WITH_BODY)
    shown = value(motion, shape)
    assert not shown[:20].any() and not shown[110:].any()
    assert 0 < shown[33] < shown[40] and shown[40:60].min() >= 0.39
    assert np.abs(np.diff(shown)).max() < 0.12


def test_a_users_gesture_names_its_expression(tmp_path):
    def write(name, face):
        key = "[[key]]\ntime = 0\nhead = [10, 0, 0]"
        text = f'format = 1\ndescription = "Mine."\nface = "{face}"\n{key}'
        (tmp_path / f"{name}.toml").write_text(text)
        return load_library(tmp_path)

    write("toast", "joy")
    library = write("wave", "neutral")
    scenes = [Scene(60, cues=[GestureCue(name, 6, 30)]) for name in ("toast", "wave")]
    toast, wave = play(scenes, layers=(GestureLayer(library), ExpressionLayer(library)))
    assert value(toast, "cheekSquintLeft")[35] > 0.5 and not value(wave, "cheekSquintLeft").any()
    with pytest.raises(UserError, match=r"toast asks for the face 'happy'; choose from .*joy"):
        ExpressionLayer(write("toast", "happy"))


def test_gestures_that_wait_for_each_other_each_get_their_own_face():
    cues = [GestureCue(name, 10, 10) for name in ("sorry", "cheer")]
    [motion] = play([Scene(150, cues=cues)], layers=WITH_BODY)
    sad, glad = (value(motion, name) for name in ("mouthFrownLeft", "cheekSquintLeft"))
    assert sad.max() > 0.4 and glad.max() > 0.5 and not glad[: sad.argmax() + 5].any()


def test_an_interrupt_drops_an_expression_and_those_to_come():
    cues = [GestureCue("laugh", 6, 30), GestureCue("sorry", 36, 60)]
    [motion] = play([Scene(120, 0, {38: {"interrupted": True}}, cues)], layers=WITH_BODY)
    assert value(motion, "jawOpen")[37] > 0.15
    for name in ("jawOpen", "cheekSquintLeft", "browInnerUp"):
        assert not value(motion, name)[46:].any()


def test_only_a_laugh_opens_a_silent_mouth():
    scenes = [Scene(90, cues=[GestureCue(name, 6, 30)]) for name in FOR_GESTURE]
    openers = [SHAPE[n] for n in FACE_NAMES if n.startswith(("jaw", "mouthUpperUp", "mouthLowerD"))]
    for name, motion in zip(FOR_GESTURE, play(scenes, layers=WITH_BODY), strict=True):
        assert motion.channels[FACE][:, openers].any() == (name == "laugh"), name


@pytest.mark.parametrize("speaking", [True, False])
def test_a_laugh_lets_the_lips_close_and_round(speaking):
    scene = Scene(60, cues=[GestureCue("laugh", 6, 30)])
    scene.voice[:] = speaking
    scene.lips[[40, 45]] = VISEME_SHAPES[[VISEMES.index("PP"), VISEMES.index("U")]]
    [motion] = play([scene], layers=WITH_BODY)
    assert value(motion, "mouthSmileLeft")[38] > 0.7
    for name in ("jawOpen", "mouthUpperUpLeft", "mouthPucker"):
        assert (value(motion, name) == scene.lips[:, SHAPE[name]])[[40, 45]].all()
    assert value(motion, "mouthSmileLeft")[45] < 0.1
    assert (value(motion, "jawOpen")[38] == 0) == speaking


def busy(seed):
    scene = in_state("speaking", seed, 420)
    scene.partner = phrases(420, seed + 9) & ~scene.voice
    scene.pitch = np.float32(np.arange(420) % 23 / 25 * scene.voice)
    scene.rotations[:, JOINT["head"]] = Rotation.from_euler("y", 0.1).as_quat()
    names = ("laugh", "think", "wave", "sorry")
    scene.cues = [GestureCue(name, 31 + 80 * n + seed, 55 + 80 * n) for n, name in enumerate(names)]
    scene.orders = {
        0: {"intensity": 2},
        100: {"look": (seed - 1, 1, 2)},
        150: {"thinking": True},
        230: {"thinking": False, "interrupted": True},
    }
    return scene


def test_the_face_is_the_same_in_steps_of_any_length_and_in_any_company():
    together = play([busy(seed) for seed in range(3)], 120, WITH_BODY)
    for seed, hop in enumerate([1, 7, 420]):
        face = play([busy(seed)], hop, WITH_BODY)[0].channels[FACE]
        np.testing.assert_allclose(face, together[seed].channels[FACE], atol=1e-4)
        assert face.dtype == np.float32 and face.min() == 0 and face.max() == 1


def test_settling_comes_to_the_face_that_clips_start_with():
    scenes = [busy(seed) for seed in range(12)]
    for scene in scenes:
        scene.orders = {180: {"thinking": True}, 200: {"settling": True}}
    for motion in play(scenes):
        face = motion.channels[FACE]
        assert 0.05 < face[0, SHAPE["mouthSmileLeft"]] < 0.2
        assert np.abs(face[199] - face[0]).max() > 0.2
        np.testing.assert_allclose(face[222:] - face[0], 0, atol=1e-6)


def test_a_stream_has_a_face_that_leaves_its_body_as_it_is(model, voice):
    def run(face):
        stream = GestureStream(model, LIVE, performer=Performer(auto_gestures=False, face=face))
        stream.gesture("wave")
        stream.push_audio(voice[:24000])
        return stream.pull()

    with_face, without = run(True), run(False)
    assert value(with_face, "cheekSquintLeft").max() > 0.3 and FACE not in without.channels
    np.testing.assert_array_equal(with_face.rotations, without.rotations)


def test_it_makes_the_face_if_the_lips_have_not_and_needs_no_partner_or_timeline():
    scene = Scene(5)
    channels = {name: np.zeros((1, 5, 1), np.float32) for name in (STRESS, PITCH)}
    frames = Frames(scene.rotations[None], scene.root[None], channels)
    context = Context(np.array([700]), np.ones((1, 5), bool), [Direction()])
    EXPRESSION.apply(frames, context, [EXPRESSION.new_state()])
    assert frames.channels[FACE].shape == (1, 5, 52) and frames.channels[FACE].any()
