import struct

import av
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
    if codec == "libmp3lame":
        # At 16 kHz, PyAV 19 writes a header that states 529 samples too many.
        soundfile.write(path, voice(2, rate), rate)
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


def write_tracks(path, tracks, codec, default=None, picture=False):
    """Each track is a list of (start in seconds, samples at 16 kHz)."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream(codec, 16000, layout="mono") for _ in tracks]
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default.value
        if picture:
            video = container.add_stream("mpeg4", 10, width=16, height=16)
            container.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode()])
        for stream, parts in zip(streams, tracks, strict=True):
            for start, samples in parts:
                frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
                frame.sample_rate, frame.pts = 16000, round(start * 16000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path


@pytest.mark.parametrize("channels", [(1, -1), (0.9, -1)])
def test_channels_that_cancel_are_still_heard(tmp_path, channels):
    samples = read_audio(write_sound(tmp_path / "a.wav", np.outer(channels, VOICE)))
    assert_is_the_voice(samples, 1e-3, gain=np.abs(channels).mean())


def test_unrelated_channels_give_exactly_their_mean(tmp_path):
    channels = np.random.default_rng(0).normal(0, 0.1, (2, 40000)).astype(np.float32)
    path = write_sound(tmp_path / "a.wav", channels, codec="pcm_f32le")
    assert np.array_equal(read_audio(path), channels.mean(0))


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "pcm_s16le")])
def test_the_default_track_is_read(tmp_path, name, codec, caplog):
    path = write_tracks(tmp_path / name, [[(0, 0 * VOICE)], [(0, VOICE)]], codec, default=1)
    assert_is_the_voice(read_audio(path), 0.2, padding=160)
    assert not caplog.text


def test_tracks_with_no_default_are_mentioned(tmp_path, caplog):
    path = write_tracks(tmp_path / "a.nut", [[(0, VOICE)], [(0, 0 * VOICE)]], "pcm_s16le")
    assert_is_the_voice(read_audio(path), 1e-3)
    assert "2 sound tracks" in caplog.text


def test_a_gap_is_silence(tmp_path):
    path = write_tracks(tmp_path / "a.mka", [[(0, VOICE[:8000]), (2.75, VOICE)]], "pcm_s16le")
    blocks = list(files.audio_blocks(path))
    assert list(map(len, blocks)) == [16000] * 4 + [12000]
    expected = np.concatenate([VOICE[:8000], np.zeros(36000), VOICE])
    assert np.abs(np.concatenate(blocks) - expected).max() < 1e-3


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_sound_that_starts_after_the_picture_stays_in_step(tmp_path, name):
    samples = read_audio(write_tracks(tmp_path / name, [[(1.5, VOICE)]], "pcm_s16le", picture=True))
    assert not samples[:24000].any()
    assert_is_the_voice(samples[24000:], 1e-3)


def test_a_clock_that_starts_late_adds_no_silence(tmp_path):
    path = write_tracks(tmp_path / "a.mka", [[(90, VOICE)]], "pcm_s16le")
    assert_is_the_voice(read_audio(path), 1e-3)


@pytest.mark.parametrize(("rate", "channels"), [(44100, [1]), (22050, [1, 1])])
def test_joined_mp3_files_are_read_to_the_end(tmp_path, rate, channels, caplog):
    first = write_sound(tmp_path / "a.mp3", voice(2, 44100), 44100, "libmp3lame")
    second = write_sound(tmp_path / "b.mp3", np.outer(channels, voice(2, rate)), rate, "libmp3lame")
    (tmp_path / "c.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    samples = read_audio(tmp_path / "c.mp3")
    assert len(samples) / 16000 == pytest.approx(4, abs=0.15)  # Each part keeps its padding.
    assert np.linalg.norm(samples[32000:]) == pytest.approx(np.linalg.norm(VOICE), rel=0.1)
    assert not caplog.text
