"""`generate` on a folder, its options for words, and the choice among transcripts."""

import json
import re
import threading

import numpy as np
import pytest

from cospeech import sharing
from cospeech.cli import main
from cospeech.commands import _generating
from cospeech.formats.npz import read_npz
from files.sounds import voice, write_sound

VOICE = voice(1.5)
RUN = ["generate", "in", "-o", "out", "--format", "npz", "--no-recognition"]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    write_sound(tmp_path / "in/a.wav", VOICE)
    return tmp_path / "in"


def motion_with(words, *options):
    assert main(["generate", "in/a.wav", "-o", "one.npz", "--words", str(words), *options]) == 0
    with np.load("one.npz") as arrays:
        return arrays["rotations"]


def test_a_captured_take_is_replaced_only_with_overwrite(source, capsys):
    (source / "a.bvh").write_text("captured")
    write_sound(source / "b.wav", VOICE)
    (source / "a.tsv").touch()
    (source / "b.tsv").touch()
    command = ["generate", "in", "-o", "in", "--format", "bvh", "--words", "in"]
    assert main(command) == 1
    assert (source / "a.bvh").read_text() == "captured"
    assert "--overwrite" in capsys.readouterr().err
    assert (source / "b.bvh").read_text().startswith("HIERARCHY")
    assert main([*command, "--overwrite"]) == 0
    assert (source / "a.bvh").read_text().startswith("HIERARCHY")


@pytest.mark.parametrize("output", [["-o", "all.glb"], ["-o", ".", "--format", "bvh"]])
def test_sharing_the_work_changes_no_file_and_no_message(source, monkeypatch, capsys, output):
    for number in range(4):
        write_sound(source / f"b{number}.wav", voice(1 + number / 3))
    (source / "b2.wav").write_text("no sound")

    def run(name):
        (folder := source.parent / name).mkdir()
        monkeypatch.chdir(folder)
        assert main(["generate", str(source), *output, "--no-recognition", "--seed", "3"]) == 1
        errors = re.findall("Skipped.*|cospeech:.*", capsys.readouterr().err)
        return errors, {path.name: path.read_bytes() for path in folder.iterdir()}

    alone = run("alone")
    monkeypatch.setattr(_generating, "_WORTH_SHARING", 0)
    monkeypatch.setattr(_generating, "_LEAST_TIMED", 0)
    monkeypatch.setattr(_generating.Generator, "_helper_count", lambda self: 1)
    # This process takes no job, so the helper must make the last three lines.
    take, main_thread = sharing._take, threading.current_thread()
    monkeypatch.setattr(
        sharing, "_take", lambda jobs: threading.current_thread() is not main_thread and take(jobs)
    )
    made, make = [], _generating.Generator.make
    monkeypatch.setattr(
        _generating.Generator, "make", lambda self, job: made.append(job) or make(self, job)
    )
    assert run("shared") == alone
    assert len(made) == 2 and len(alone[0]) == 2


def test_every_file_is_used_or_named(source, tmp_path, caplog):
    kinds = {"b.webm": "libopus", "c.MP4": "aac", "d.nut": "pcm_s16le", "a.mp4": "aac"}
    for name, codec in kinds.items():
        write_sound(source / name, VOICE[:8000], codec=codec)
    (source / "notes.doc").write_text("no sound here")
    (source / "more").mkdir()
    assert main(RUN) == 0
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == list("abcd")
    assert len(read_npz(tmp_path / "out/a.npz")) == 45
    assert "a.mp4 (using a.wav), more (a folder), notes.doc (no sound)" in caplog.text


@pytest.mark.parametrize("name", ["a", "a.wav"])
def test_of_whispers_five_files_the_word_times_are_used(source, tmp_path, name):
    words = [{"word": "Well", "start": 0, "end": 0.2}, {"word": "hello", "start": 0.2, "end": 0.5}]
    forms = {
        "json": json.dumps({"segments": [{"words": words}]}),
        "tsv": "start\tend\ttext\n0\t1400\tWell hello\n",
        "srt": "1\n00:00:00,000 --> 00:00:01,400\nWell hello\n",
        "vtt": "WEBVTT\n\n00:00.000 --> 00:01.400\nWell hello\n",
        "txt": "Well hello\n",
    }
    for suffix, text in forms.items():
        (source / f"{name}.{suffix}").write_text(text)
    assert main([*RUN, "--words", "in"]) == 0
    found = read_npz(tmp_path / "out/a.npz").rotations
    assert np.array_equal(found, motion_with(source / f"{name}.json"))
    assert not np.array_equal(found, motion_with(source / f"{name}.srt"))


def test_if_no_transcript_is_usable_the_reason_is_given(source, tmp_path, capsys):
    (source / "a.tsv").write_text("0\tsoon\thello")
    (source / "a.json").write_text("{")
    assert main([*RUN, "--words", "in"]) == 1
    assert "a.tsv: line 1" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_tier_chooses_the_speaker(source):
    (source / "both.csv").write_text("start,end,tier,text\n0,1,Ann,no\n0,1,Bo,hello\n")
    (source / "bo.csv").write_text("0,1,hello\n")
    assert main(["generate", "in/a.wav", "-o", "one.npz", "--words", "in/both.csv"]) == 1
    assert np.array_equal(motion_with("in/both.csv", "--tier", "Bo"), motion_with("in/bo.csv"))


@pytest.mark.parametrize(
    "command", ["generate in/a.wav -o o.npz", "compare in/a.wav ddim:2 -o o.mp4"]
)
def test_no_recognition_leaves_the_recogniser_alone(source, command):
    write_sound(source / "a.wav", VOICE[:1600])
    options = [*command.split(), "--vosk-model", "in"]  # Opening this folder as a model fails.
    assert main(options) == 1
    assert main([*options, "--no-recognition"]) == 0
