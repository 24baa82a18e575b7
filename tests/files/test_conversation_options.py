"""`generate` with a partner, a posture, settling, and the face on or off."""

import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from cospeech import UserError
from cospeech.audio.files import write_wav
from cospeech.cli import main
from cospeech.formats.npz import read_npz, write_npz
from cospeech.pose.face import FACE, FACE_NAMES

RATE = 16000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, voice):
    monkeypatch.chdir(tmp_path)
    write_wav(Path("a.wav"), voice[RATE : 2 * RATE])


def generate(*options, audio="a.wav", output="out.npz"):
    return main(["generate", audio, "-o", output, "--no-recognition", *options])


def motion(*options, **files):
    assert generate(*options, **files) == 0
    return read_npz(Path("out.npz"))


def test_the_face_is_written_and_read_back_unless_it_is_off():
    with_face = motion()
    with np.load("out.npz", allow_pickle=False) as arrays:
        assert tuple(arrays["face_names"]) == FACE_NAMES
        assert (arrays["face"].shape, arrays["face"].dtype) == ((30, 52), np.float32)
        assert arrays["face"].min() >= 0 and 0.1 < arrays["face"].max() <= 1
        np.testing.assert_array_equal(with_face.channels[FACE], arrays["face"])
    without = motion("--no-face")
    assert not without.channels
    np.testing.assert_array_equal(without.rotations, with_face.rotations)

    with_face.channels[FACE] = with_face.channels[FACE][:5]
    write_npz(Path("damaged.npz"), with_face)
    with pytest.raises(UserError, match="does not hold cospeech's poses"):
        read_npz(Path("damaged.npz"))


def test_with_the_face_off_its_code_is_not_loaded():
    script = """
import sys
from cospeech.cli import main
assert main(["generate", "a.wav", "-o", "out.npz", "--no-recognition", sys.argv[1]]) == 0
print(any(name.endswith(("layers.lips", "layers.expression")) for name in sys.modules))
"""
    for flag, loaded in (("--face", "True"), ("--no-face", "False")):
        output = subprocess.check_output([sys.executable, "-c", script, flag], text=True)
        assert output.strip() == loaded


def test_the_settings_apply_and_flags_override_them():
    Path("config.toml").write_text('posture = "seated"\nface = false')
    seated, standing = motion(), motion("--posture", "standing", "--face")
    assert seated.root[:, 1].max() < 0.65 and FACE not in seated.channels
    assert standing.root[:, 1].min() > 0.8 and FACE in standing.channels


def test_a_settled_video_goes_on_after_its_sound():
    frames = len(motion("--settle"))
    assert frames > 45
    assert generate("--settle", output="out.mp4") == 0
    with av.open("out.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == frames


def test_partners_are_paired_by_name_and_heard_to_their_end(voice, caplog):
    for name in ("own", "partners"):
        Path(name).mkdir()
    for name in ("own/one.wav", "own/two.wav"):
        write_wav(Path(name), np.zeros(RATE, np.float32))
    write_wav(Path("partners/One.wav"), voice[: 3 * RATE])
    assert generate("--format", "npz", "--hear", "partners", audio="own", output="out") == 0
    one, two = (read_npz(Path("out", name)) for name in ("one.npz", "two.npz"))
    assert (len(one), len(two)) == (90, 30)
    assert "two.wav" in caplog.text
    alone = motion("--hear", "partners/One.wav", audio="own/one.wav")
    np.testing.assert_array_equal(alone.rotations, one.rotations)
    write_wav(Path("quiet.wav"), np.zeros(3 * RATE, np.float32))
    assert np.abs(motion(audio="quiet.wav").rotations - one.rotations).max() > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hear", "missing.wav"], "missing.wav"),
        (["--hear", "."], "cannot read ."),
        (["--native", "--settle"], "cannot settle, listen or sit"),
        (["--native", "--posture", "seated"], "cannot settle, listen or sit"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(options, message, capsys):
    assert generate(*options, output="out.bvh") != 0
    assert message in capsys.readouterr().err
    assert not Path("out.bvh").exists()
