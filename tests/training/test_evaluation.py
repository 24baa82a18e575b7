"""Each figure is shown to pass and to fail, on motion that is built to have a known answer."""

import json
from dataclasses import replace

import numpy as np
import parselmouth
import pytest

from cospeech.audio.files import write_wav
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import FINGERS, JOINT
from cospeech.pose.motion import Motion
from cospeech.speech.words import Word
from cospeech_client.wire import Event
from cospeech_training.data.accents import accents, loudness
from cospeech_training.data.acoustics import speech_level
from cospeech_training.data.motion_files import read_motion
from cospeech_training.evaluation import resting, resynthesis, strokes, test_set, trials, variety
from cospeech_training.evaluation.parts.words import shares_followed
from training.tiny import cospeech

FRAMES = np.arange(1800)
SWING = 20 * np.sin(2 * np.pi * FRAMES / 30)  # degrees, once a second
FOREARM = 27.1  # cm


def still(frames):
    return Motion(np.tile(quat.IDENTITY, (frames, len(JOINT), 1)), np.zeros((frames, 3), "f"))


def forearms_raised(left, right=0):
    """By these degrees, from the T-pose."""
    motion = still(len(left))
    for side, degrees in {"left": left, "right": -right * np.ones(len(left))}.items():
        turn = quat.from_rotvec(np.outer(np.radians(degrees), [0, 0, 1]))
        motion.rotations[:, JOINT[f"{side}LowerArm"]] = turn
    return motion


def wandering(seed, frames=1800):
    """A smooth random curve of about unit size."""
    knots = np.random.default_rng(seed).standard_normal(frames // 15 + 1)
    return np.interp(np.arange(frames) / 15, np.arange(len(knots)), knots)


def test_a_steady_pace_has_no_ebb_and_bursts_have():
    assert variety.ebb([forearms_raised(SWING)]) < 0.01
    # A speed that is on for half of the time strays from its mean by that mean.
    assert variety.ebb([forearms_raised(SWING * (FRAMES < 900))]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("other", "share"), [(1, 0), (0.4, 0), (0.3, 1), (FRAMES < 900, 0.5)])
def test_one_armed_counts_the_frames_in_which_an_arm_lags(other, share):
    motion = forearms_raised(SWING, SWING * other)
    assert variety.one_armed([motion]) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("count", [1, 4, 8])
def test_hand_shapes_counts_independent_movements(count):
    motion = still(1800)
    for number, joint in enumerate(FINGERS[:24]):
        curl = 0.3 * np.sin(2 * np.pi * (1 + number % count) * FRAMES / 1800)
        motion.rotations[:, joint] = quat.from_rotvec(np.outer(curl, [0, 0, 1]))
    assert variety.hand_shapes([motion]) == count


def test_likeness_pairs_different_voices_over_their_common_length():
    one, other = (forearms_raised(10 * wandering(seed)) for seed in (0, 1))
    copy, unlike, _ = variety.likenesses("abc", [one, one[:600], other])
    assert copy == pytest.approx(1)
    assert abs(unlike) < 0.25
    assert variety.likenesses("aa", [one, other]) == []


def test_real_takes_vary_as_published(shared):
    takes = [[read_motion(path).motion] for path in sorted(shared.glob("data/beat2/*.npz"))]
    ebbs, shapes = list(map(variety.ebb, takes)), list(map(variety.hand_shapes, takes))
    assert [min(ebbs), max(ebbs)] == pytest.approx([0.30, 0.38], abs=0.006)
    assert [min(shapes), max(shapes)] == [13, 15]
    assert min(map(variety.one_armed, takes)) == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize(("lag", "on_time"), [(-2, True), (0, True), (4, False)])
def test_stroke_timing_finds_the_lag(voice, lag, on_time):
    levels = loudness(np.tile(voice, 3))
    frames = np.arange(len(levels))
    ends = accents(levels)[::2] + lag
    # Each stroke takes six frames, and the next one goes back.
    strokes_made = ((frames[:, None] - ends) / 6 + 1).clip(0, 1)
    angle = 40 * (0.5 - 0.5 * np.cos(np.pi * strokes_made)) @ (-1) ** np.arange(len(ends))
    timing = strokes.timing([(levels, forearms_raised(angle))])
    assert timing["stroke's end after accent, median ms"] == pytest.approx(lag * 1000 / 30)
    assert timing["strokes on time, %"] == (100 if on_time else 0)
    assert 25 < timing["on time by chance, %"] < 60


def test_still_arms_have_no_strokes_to_time(voice):
    levels = loudness(voice)
    assert strokes.timing([(levels, still(len(levels)))]) == {"fast strokes a minute": 0}


def test_emphasis_compares_the_travel_round_the_word():
    word = Word("big", 2, 2.4)

    def travel(degrees, first):
        motion = forearms_raised(np.interp(FRAMES[:150], [first, first + 10], [0, degrees]))
        return strokes.travel_round(word, motion)

    assert travel(30, 60) == pytest.approx(FOREARM * np.radians(30), rel=0.01)
    assert travel(30, 100) == 0
    plain = [travel(30, 60)] * 4
    larger = strokes.enlargement(plain, [travel(39, 60)] * 4)
    assert larger["enlargement, %"] == pytest.approx(30, abs=0.5)
    assert strokes.enlargement(plain, plain)["enlargement, %"] == 0


@pytest.mark.parametrize(
    ("frames", "degrees", "whole"),
    [
        ([0, 20, 50], [0, 60, 0], 100),
        ([0, 20, 50], [0, 15, 0], 0),  # too small
        ([25, 50, 80], [0, 60, 0], 0),  # after the line
        ([0, 20], [0, 60], 0),  # never comes back
    ],
)
def test_a_whole_gesture_rises_with_the_line_and_comes_back(frames, degrees, whole):
    levels = np.where(FRAMES[:120] < 30, 0.0, -90)
    motion = forearms_raised(np.interp(FRAMES[:120], frames, degrees))
    assert strokes.rise_and_return([(levels, motion)])["whole gestures, %"] == whole


@pytest.mark.parametrize(("end", "landed"), [(25, 100), (45, 0)])
def test_a_stroke_must_land_by_the_end_of_a_short_line(end, landed):
    levels = np.where(FRAMES[:120] < 30, 0.0, -90)
    motion = forearms_raised(np.interp(FRAMES[:120], [end - 10, end], [0, 60]))
    assert strokes.rise_and_return([(levels, motion)])["a stroke lands in the line, %"] == landed


def hips_moved(sideways):
    """By these metres, over feet that stay where they are."""
    motion = still(len(sideways))
    motion.root[:, 0] = sideways
    turn = quat.from_rotvec(np.outer(-np.arcsin(sideways / 0.84), [0, 0, 1]))
    motion.rotations[:, [JOINT["leftUpperLeg"], JOINT["rightUpperLeg"]]] = turn[:, None]
    return motion


def test_silence_counts_shifts_of_weight_and_not_sway():
    steps = np.interp(FRAMES, [200, 230, 700, 730, 1500, 1530], [0, 0.03, 0.03, -0.03, -0.03, 0])
    shifting = resting.in_silence([hips_moved(steps)])
    assert shifting["weight shifts"] == 3
    assert shifting["hips' range, cm"] == pytest.approx(6, abs=0.01)
    assert resting.in_silence([hips_moved(0.002 * wandering(0))])["weight shifts"] == 0


def test_a_loop_is_seen():
    free = 0.02 * wandering(0)
    assert resting.in_silence([hips_moved(free)])["looping"] < 0.5
    assert resting.in_silence([hips_moved(np.resize(free[:405], 1800))])["looping"] > 0.95


@pytest.mark.parametrize(("seconds", "degrees"), [(4, 0.5**0.5), (0.5, 0)])
def test_breathing_is_the_chest_s_slow_bend(seconds, degrees):
    motion, bend = still(1800), np.radians(np.sin(2 * np.pi * FRAMES / 30 / seconds))
    motion.rotations[:, JOINT["chest"]] = quat.from_rotvec(np.outer(bend, [1, 0, 0]))
    assert resting.breathing([motion]) == pytest.approx(degrees, abs=0.02)


def test_one_clip_that_ends_away_from_rest_is_seen():
    clips = [still(5), still(9), still(5)]
    clips[1].root[-1, 2] = 0.07
    expected = {"first frame from rest, cm": 0, "last frame from rest, cm": 7}
    assert resting.distance_from_rest(clips) == pytest.approx(expected, abs=0.001)


def test_only_the_named_gesture_near_its_word_counts():
    words = [Word("Well,", 0, 2), Word("hello", 2, 2.5)]
    wave = trials.Trial("wave", "", np.zeros(1), np.zeros(1), words)
    made = [("wave", 65), ("wave", 140), ("nod", 65), ("wave", 20), ("nod", 65)]
    motions = [
        replace(still(1), events=[Event(type="gesture", frame=frame, text=name)])
        for name, frame in made
    ]
    shares = shares_followed([wave] * 4 + [replace(wave, group="none")] * 2, [*motions, still(1)])
    assert shares == {"trigger words followed, %": 25, "controls with a gesture, %": 50}


def semitones(audio):
    hertz = parselmouth.Sound(audio.astype(float), 16000).to_pitch(0.01).selected_array["frequency"]
    return 12 * np.log2(np.where(hertz > 0, hertz, np.nan))


def test_an_emphasised_word_is_higher_and_louder_and_the_rest_is_untouched(voice):
    voice = voice[:64000]
    middle = loudness(voice)[15:-15].argmax() / 30 + 0.5
    word = Word("loudest", middle - 0.2, middle + 0.2)
    raised = resynthesis.emphasised(voice, word)
    inside = slice(int(word.start * 16000), int(word.end * 16000) + 1)
    assert np.array_equal(np.delete(raised, inside), np.delete(voice, inside))
    assert np.nanmedian(semitones(raised[inside]) - semitones(voice[inside])) == pytest.approx(
        4, abs=0.3
    )
    assert 20 * np.log10(raised[inside].std() / voice[inside].std()) == pytest.approx(6, abs=0.5)


def test_deliveries_differ_in_pitch_range_and_not_in_level(voice):
    def pitch_range(audio):
        return np.ptp(np.nanpercentile(semitones(audio), [20, 80]))

    for factor in (0, 0.5, 1.8):
        changed = resynthesis.with_contrast(voice, factor, factor)
        assert len(changed) == len(voice)
        assert pitch_range(changed) / pitch_range(voice) == pytest.approx(factor, abs=0.25)
        assert speech_level(changed) == pytest.approx(speech_level(voice), rel=0.001)


def test_evaluate_runs_the_chosen_parts_in_the_chosen_mode(voice, tmp_path, caplog):
    test, out = tmp_path / "test", tmp_path / "out"
    for name, audio in {"ann": voice[:48000], "bo": voice[16000:64000]}.items():
        write_wav(test / "speech" / name / "0.wav", audio)
        write_wav(test / "lines" / name / "0.wav", audio[:16000])
    write_wav(test / "sounds/music/0.wav", 0.1 * np.sin(np.arange(32000) / 5))
    test_set.write_emphases([(np.tile(voice, 2), [Word("some", 3, 3.4)])], test, "ann", 1)
    parts = ["likeness", "lines", "emphasis", "delivery", "sounds", "settling"]
    cospeech("evaluate", test, "-o", out, "--modes", "window", "--parts", *parts)
    tables = {path.stem: json.loads(path.read_text()) for path in out.glob("*.json")}
    assert set(tables) == {"likeness", "short-lines", "emphasis", "arm-speed-by-sound", "settling"}
    assert all(list(table) == ["window"] for table in tables.values())
    assert tables["likeness"]["window"]["same audio and seed, cm apart"] < 0.1
    assert tables["likeness"]["window"]["likeness, mean"] < 0.999
    sounds = tables["arm-speed-by-sound"]["window"]
    assert list(sounds) == ["music", "music, worst recording", "speech alone", "speech over music"]
    assert "nothing to measure for delivery" in caplog.text
    assert (out / "window-lines.png").stat().st_size > 10000
