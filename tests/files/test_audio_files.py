import struct

import numpy as np
import pytest
import soundfile

from cospeech.audio import files
from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from files.sounds import voice, write_sound

VOICE = voice(2)


def assert_is_the_voice(samples, tolerance, padding=0, gain=1):
    assert 0 <= len(samples) - len(VOICE) <= padding
    assert np.linalg.norm(samples[: len(VOICE)] / gain - VOICE) < tolerance * np.linalg.norm(VOICE)


@pytest.mark.parametrize(
    ("name", "codec", "tolerance"),
    [
        ("a.wav", "pcm_u8", 0.05),
        ("a.wav", "pcm_s16le", 1e-3),
        ("a.wav", "pcm_s24le", 1e-3),
        ("a.wav", "pcm_s32le", 1e-3),
        ("a.wav", "pcm_f32le", 1e-3),
        ("a.wav", "pcm_f64le", 1e-3),
        ("a.flac", "flac", 1e-3),
        ("déjà vu, 50%.WAV", "pcm_s16le", 1e-3),
    ],
)
def test_lossless_forms(tmp_path, name, codec, tolerance):
    assert_is_the_voice(read_audio(write_sound(tmp_path / name, VOICE, 16000, codec)), tolerance)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.ogg", "libopus"), ("a.m4a", "aac")]
)
@pytest.mark.parametrize("rate", [16000, 48000])
def test_lossy_forms_start_and_end_on_time(tmp_path, name, codec, rate):
    path = write_sound(tmp_path / name, voice(2, rate), rate, codec)
    assert_is_the_voice(read_audio(path), 0.2, padding=160)


def test_ogg_vorbis(tmp_path):
    soundfile.write(tmp_path / "a.ogg", voice(2, 44100), 44100)
    assert_is_the_voice(read_audio(tmp_path / "a.ogg"), 0.2, padding=16000 // 30)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_any_rate(tmp_path, rate):
    assert_is_the_voice(read_audio(write_sound(tmp_path / "a.wav", voice(2, rate), rate)), 0.01)


@pytest.mark.parametrize("channels", [(1, 1), (1, 0), (0, 1)])
def test_stereo_is_mixed_down(tmp_path, channels):
    samples = read_audio(write_sound(tmp_path / "a.wav", np.outer(channels, VOICE)))
    assert_is_the_voice(samples, 1e-3, gain=np.mean(channels))


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_the_unfinished_header_of_streaming_speech(tmp_path, size):
    path = write_sound(tmp_path / "a.wav", VOICE)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, content.index(b"data") + 4, size)
    path.write_bytes(content)
    assert_is_the_voice(read_audio(path), 1e-3)


def test_the_content_decides_and_not_the_suffix(tmp_path):
    path = write_sound(tmp_path / "a.flac", VOICE, codec="flac").rename(tmp_path / "a.wav")
    assert_is_the_voice(read_audio(path), 1e-3)


@pytest.mark.parametrize("count", [0, 1, 100])
def test_very_short_files(tmp_path, count):
    assert len(read_audio(write_sound(tmp_path / "a.wav", VOICE[:count]))) == count


@pytest.mark.parametrize("content", [None, b"", b"not audio\n" * 99, b"RIFF\0\0\0\0WAVE"])
def test_a_missing_or_damaged_file_is_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(UserError, match=r"^cannot read .*a\.wav \(.+\); give a WAV.*$"):
        read_audio(tmp_path / "a.wav")


def test_a_file_over_the_limit_is_refused_before_any_block(tmp_path):
    seconds = files.MAX_HOURS * 3600 + 60
    path = write_sound(tmp_path / "a.wav", np.zeros(10 * seconds), rate=10)
    with pytest.raises(UserError, match="over 4 hours; split it"):
        next(files.audio_blocks(path))
