import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.cli import main
from cospeech.formats import glb
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.npz import read_npz
from cospeech.model.bundle import STARTER
from cospeech.perform.schedule import MODES
from cospeech.perform.stream import GestureStream
from cospeech.pose.humanoid import HUMANOID
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import Word
from files import rigs
from files.sounds import write_sound

VOICE = read_audio(SAMPLE)[: round(4.5 * 16000)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sound(tmp_path / "a.wav", VOICE, codec="pcm_f32le")
    (tmp_path / "none.tsv").touch()
    return tmp_path


@pytest.fixture
def generate(folder):
    def generate(*options, audio="a.wav", output="out.npz"):
        assert main(["generate", str(audio), "-o", output, "--words", "none.tsv", *options]) == 0
        return read_npz(folder / output) if output.endswith(".npz") else folder / output

    return generate


def degrees_apart(a, b):
    chords = np.linalg.norm(a.rotations - b.rotations, axis=-1)
    return np.degrees(4 * np.arcsin(chords / 2))


def video_frames(path):
    with av.open(str(path)) as container:
        assert container.streams.video[0].average_rate == 30
        return np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def test_the_npz_follows_the_contract(generate):
    generate()
    with np.load("out.npz", allow_pickle=False) as arrays:
        assert set(arrays) == {
            *("rotations", "root", "joints", "parents", "offsets", "fps"),
            *("gesture_names", "gesture_times", "face", "face_names"),
        }
        assert arrays["gesture_names"].shape == arrays["gesture_times"].shape == (0,)
        assert arrays["rotations"].shape == (135, len(HUMANOID.joints), 4)
        assert arrays["root"].shape == (135, 3)
        assert (arrays["joints"][0], arrays["parents"][0], arrays["fps"]) == ("hips", -1, 30)
        assert arrays["offsets"] == pytest.approx(HUMANOID.offsets)


@pytest.mark.parametrize("mode", MODES)
def test_it_equals_a_stream_given_the_same_choices(generate, model, folder, mode):
    speaker = f"{model.bundle.speakers[-1]}=0.7,{model.bundle.speakers[0]}=0.3"
    word = "Hello!"
    (folder / "words.tsv").write_text(f"1.0\t1.5\t{word}\n")
    stream = GestureStream(model, MODES[mode], 7)
    stream.set_style(speaker, 1.4)
    stream.push_words([Word(word, 1, 1.5)])
    stream.push_audio(VOICE)
    stream.finish()
    options = ["--mode", mode, "--seed", "7", "--speaker", speaker, "--intensity", "1.4"]
    motion = generate(*options, "--words", "words.tsv", "--model", str(STARTER))
    assert np.array_equal(motion.rotations, stream.pull().rotations)
    assert not np.array_equal(motion.rotations, generate(*options).rotations)


def strokes():
    with np.load("out.npz", allow_pickle=False) as arrays:
        return list(zip(arrays["gesture_names"], arrays["gesture_times"], strict=True))


def test_the_npz_lists_the_gestures_that_the_options_and_the_config_allow(generate, folder):
    (folder / "words.tsv").write_text("1.0\t1.5\tHello!\n3.0\t3.5\t[ok] then\n")
    generate("--words", "words.tsv")
    assert strokes() == [("wave", 1), ("ok", 3)]
    generate("--words", "words.tsv", "--no-auto-gestures")
    assert strokes() == [("ok", 3)]
    (folder / "config.toml").write_text('gestures_off = ["ok"]\nsource = "gone.wav"\n[other]\n')
    try:
        generate("--words", "words.tsv")
    finally:
        (folder / "config.toml").unlink()
    assert strokes() == [("wave", 1)]


def test_a_script_with_no_times_is_aligned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = read_words(SAMPLE.with_suffix(".tsv"))
    texts = [f"[me] {word.text}" if word.text == "hands" else word.text for word in words]
    Path("script.txt").write_text(" ".join(texts))
    options = ["--words", "script.txt", "--no-auto-gestures", "-o", "out.npz"]
    assert main(["generate", str(SAMPLE), *options]) == 0
    [start] = [word.start for word in words if word.text == "hands"]
    assert strokes() == [("me", pytest.approx(start, abs=0.15))]


def test_each_sampler_and_step_count_gives_its_own_motion(generate):
    choices = [("ddim", "3"), ("ddim", "5"), ("ddpm", "5")]
    motions = [generate(), *(generate("--sampler", name, "--steps", n) for name, n in choices)]
    assert len({motion.rotations.tobytes() for motion in motions}) == 4


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".vrma", ".BVH"])
def test_every_format_holds_the_same_motion(generate, suffix):
    path = generate(output="out" + suffix)
    is_bvh = suffix.lower() == ".bvh"
    found = rigs.bvh_positions(read_bvh(path)) if is_bvh else rigs.glb_positions(path)
    assert rigs.worst_degrees(found, generate()) < 0.1


def test_onto_a_rig(generate, folder):
    (folder / "rig.glb").write_bytes(rigs.glb_bytes(rigs.character(True), rigs.mixamo))
    found = rigs.glb_positions(generate("--rig", "rig.glb", "--no-body-fit", output="out.glb"))
    assert rigs.worst_degrees(found, generate(), rigs.mixamo) < 0.1


@pytest.mark.parametrize(
    "form",
    [lambda v: v / 100, lambda v: v + 0.3, lambda v: [v, 0 * v], lambda v: [v, v]],
    ids=["very quiet", "DC offset", "one channel silent", "stereo"],
)
def test_the_same_speech_gives_the_same_motion(generate, folder, form):
    other = write_sound(folder / "b.wav", form(VOICE), codec="pcm_f32le")
    silence = write_sound(folder / "silence.wav", 0 * VOICE)
    motion = generate()
    apart, apart_from_silence = (
        degrees_apart(generate(audio=audio), motion).mean() for audio in (other, silence)
    )
    assert apart < 0.1 * apart_from_silence


@pytest.mark.parametrize("suffix", [".npz", ".bvh", ".glb", ".vrma", ".mp4"])
def test_audio_shorter_than_a_frame_gives_one(generate, folder, suffix):
    result = generate(audio=write_sound(folder / "b.wav", VOICE[:100]), output="out" + suffix)
    count = {".npz": len, ".bvh": lambda path: len(read_bvh(path).values)}
    count[".mp4"] = lambda path: len(video_frames(path))
    assert count.get(suffix, lambda path: len(rigs.glb_positions(path)["hips"]))(result) == 1


def test_the_video_has_the_motion_and_the_sound_in_step(generate, folder):
    speech = VOICE[:19200]
    path = generate(audio=write_sound(folder / "b.wav", speech), output="é 50%d.mp4")
    frames = video_frames(path).astype(int)
    assert len(frames) == 36
    assert (np.abs(frames[0] - frames[-1]) > 40).sum() > 100
    heard = read_audio(path)
    assert np.corrcoef(heard[: len(speech)], speech)[0, 1] > 0.98


def test_compare_puts_each_side_in_its_own_panel(generate, folder):
    audio = write_sound(folder / "b.wav", VOICE[:3200])
    generate(audio=audio, output="same.npz")
    generate("--seed", "1", audio=audio, output="take.bvh")
    sides = ["distilled", "same.npz", str(STARTER), "ddim:2", "take.bvh"]
    assert main(["compare", "b.wav", *sides, "--words", "none.tsv", "-o", "out.mp4"]) == 0
    frames = video_frames(folder / "out.mp4").astype(int)
    assert frames.shape == (6, 576, 5 * 480)
    first, *others = np.split(frames[-1], 5, 1)
    assert all((np.abs(panel - first)[:40] > 60).any() for panel in others)  # the labels
    changed = [(np.abs(panel - first)[40:] > 60).sum() for panel in others]
    assert max(changed[:2]) < 10 < min(changed[2:])


def test_a_folder_gives_a_file_each_and_reports_the_bad_one(generate, folder, capsys):
    (source := folder / "in").mkdir()
    write_sound(source / "v1.2 é.wav", VOICE, codec="pcm_f32le")
    write_sound(source / "z.flac", VOICE[:8000], codec="flac")
    (source / "bad.mp3").write_text("not audio")
    for name in ("v1.2 é", "z", "bad"):
        (source / f"{name}.tsv").touch()
    assert main(["generate", "in", "-o", "out", "--format", "npz", "--words", "in"]) == 1
    errors = capsys.readouterr().err
    assert "3/3" in errors and "bad.mp3" in errors and "1 of 3 files were skipped" in errors
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["v1.2 é.npz", "z.npz"]
    assert np.array_equal(read_npz(folder / "out/v1.2 é.npz").rotations, generate().rotations)
    assert len(read_npz(folder / "out/z.npz")) == 15


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("generate absent.wav -o out.npz", "cannot read absent.wav"),
        ("generate empty.wav -o out.glb", "empty.wav is empty"),
        ("generate a.wav -o out.dae", ".npz, .bvh, .vrma, .glb, .fbx or .mp4"),
        ("generate a.wav -o out.dae --rig rig.bvh", "cannot write '.dae'"),
        ("generate a.wav -o out.gltf", ".glb, which is glTF in one file"),
        ("generate a.wav -o out.glb --rig other.npz", "cannot read other.npz as a rig"),
        ("generate a.wav -o out.vrma --rig rig.bvh", "for any VRM avatar, so it takes no rig"),
        ("generate a.wav -o out.npz --rig rig.bvh", "end the output in .bvh or .mp4"),
        ("generate a.wav -o out.fbx --rig rig.bvh", "rig.bvh is a BVH rig, which has no mesh"),
        ("generate a.wav -o out.bvh --bone-map none.tsv", "give --rig too"),
        ("generate twins -o out.vrma", "only a .glb or .fbx file can hold"),
        ("generate a.wav -o twins", "twins is a folder"),
        ("generate a.wav -o out.npz --speaker nobody", "no speaker 'nobody'"),
        ("generate a.wav -o out.npz --words late.tsv", "the audio lasts 4.5 s"),
        ("generate a.wav -o out.npz --model twins", "has no manifest.json"),
        ("generate a.wav -o out.glb --rig rig.bvh", "rig.bvh is a BVH rig, which has no mesh"),
        ("generate a.wav -o out.bvh --rig handless.bvh", "lacks these bones: leftHand, rightHand"),
        ("generate a.wav -o out.bvh --rig armless.bvh", "lacks these bones: leftLowerArm"),
        ("generate a.wav -o twins/../rig.bvh --rig rig.bvh", "also an input"),
        ("generate film.mp4 -o film.mp4", "also an input"),
        ("generate twins -o out", "--format"),
        ("generate twins -o out --format bvh", "share a name"),
        ("generate . -o out --format bvh --words twins", "no words for a.wav"),
        ("compare film.mp4 distilled -o film.mp4", "also an input"),
        ("compare a.wav distilled dimm -o out.mp4", "cannot show 'dimm'"),
        ("compare a.wav other.npz -o out.mp4", "does not hold cospeech's poses"),
        ("compare a.wav rig.bvh -o out.mp4", "has no frames"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(folder, capsys, command, cause):
    (folder / "twins").mkdir()
    for name in ("empty.wav", "twins/a.wav", "twins/a.aiff"):
        write_sound(folder / name, VOICE[:0])
    write_sound(folder / "film.mp4", VOICE[:4000], codec="aac")
    (folder / "late.tsv").write_text("1000\t1500\tmilliseconds\n")
    (folder / "rig.bvh").write_text(rigs.bvh_text(rigs.character()))
    (folder / "handless.bvh").write_text(rigs.bvh_text(rigs.character(without="Hand")))
    (folder / "armless.bvh").write_text(
        rigs.bvh_text(rigs.character(without="Arm|Hand|Thumb|Index|Middle|Ring|Little"))
    )
    np.savez(folder / "other.npz", poses=np.zeros(3))

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = contents()
    name, *options = command.split()
    assert main([name, "--words", "none.tsv", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert contents() == before


def test_without_words_the_recogniser_is_asked(folder, capsys):
    assert main(["generate", "a.wav", "-o", "out.npz", "--vosk-model", str(folder)]) == 1
    assert "holds no Vosk model" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", [".npz", ".bvh", ".glb", ".vrma", ".mp4"])
def test_a_full_disk_leaves_the_old_file(folder, suffix):
    pytest.importorskip("resource", reason="needs POSIX limits on file size")
    write_sound(folder / "a.wav", VOICE[:8000])
    (output := folder / f"out{suffix}").write_text("old")
    script = (
        "import resource, sys; from cospeech.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); sys.exit(main())"
    )
    options = ["generate", "a.wav", "--words", "none.tsv", "-o", output.name]
    done = subprocess.run([sys.executable, "-B", "-c", script, *options], capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 1 and "too large" in line
    assert output.read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {"a.wav", "none.tsv", output.name}


def test_a_rig_over_the_limit_is_refused(folder, capsys, monkeypatch):
    monkeypatch.setattr(glb, "MAX_BYTES", 1_000_000)
    (folder / "rig.glb").write_bytes(bytes(1_000_001))
    assert (
        main(["generate", "a.wav", "--words", "none.tsv", "--rig", "rig.glb", "-o", "o.glb"]) == 1
    )
    assert "rig.glb is over 1 MB" in capsys.readouterr().err
