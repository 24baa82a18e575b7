"""The starter recipe on a plain folder of WAV and BVH pairs."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cospeech.audio.files import write_wav
from cospeech.cli import main
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.model import diffusion
from cospeech.model.bundle import STARTER
from cospeech.model.runtime import Model
from cospeech.pose import measures
from cospeech.pose.humanoid import FINGERS
from cospeech.pose.motion import Motion
from cospeech_training.data.prepare import prepare
from cospeech_training.data.prepared import Prepared
from cospeech_training.data.recordings import find_recordings
from cospeech_training.recipe import load_recipe
from cospeech_training.train.batches import ClipSource
from cospeech_training.train.checkpoint import CHECKPOINT, load_checkpoint
from cospeech_training.train.objectives import Objective, denoising
from training.tiny import cospeech, motion_for, write_recipe


@pytest.fixture(scope="module")
def work(tmp_path_factory, model, voice):
    work, audio = tmp_path_factory.mktemp("starter"), np.resize(voice, 12 * 16000)
    for seed, name in enumerate(["ann/one", "ann/two", "bo/one"]):
        motion = motion_for(model, audio, seed)
        if name == "bo/one":
            motion.rotations[:, FINGERS] = [0, 0, 0, 1]
        write_wav(work / "takes" / f"{name}.wav", audio)
        write_bvh(work / "takes" / f"{name}.bvh", animated_bvh(bvh_skeleton(), motion))
    write_wav(work / "takes/bo/mute.wav", audio)
    write_wav(work / "takes/bo/broken.wav", audio)
    (work / "takes/bo/broken.bvh").write_text("HIERARCHY")
    skipped = prepare(work / "takes", work / "data", workers=2)
    assert skipped.keys() == {"bo/mute", "bo/broken"}
    assert "no motion" in skipped["bo/mute"]
    with write_recipe(work, "starter").open("a") as recipe:
        recipe.write("noise_scale = 1.1\n")  # The last table is [distill].
    cospeech("train", *job(work, 150), "-o", work / "teacher")
    return work


def job(work, steps):
    return [
        work / "data",
        "--config",
        work / "recipe.toml",
        "--steps",
        steps,
        "--precision",
        "fp32",
    ]


def weights(run, role="teacher"):
    return torch.cat([tensor.flatten() for tensor in load_checkpoint(run).tensors[role].values()])


def in_subprocess(*arguments, launcher=()):
    command = [sys.executable, *launcher, "-m", "cospeech", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"})


def test_prepared_tokens_give_back_the_motion(work, model, voice):
    data = Prepared(work / "data")
    assert data.description.speakers == ["ann", "bo"]
    assert data.has_fingers.tolist() == [True, True, False]
    original = motion_for(model, np.resize(voice, 12 * 16000), 0)[30:]
    decoded = data.codec.decode(data.tokens[:120].astype("f"), 0, 330)

    def hand_gap(motion: Motion):
        left, right = motion.positions()[:, measures.WRISTS].swapaxes(0, 1)
        return np.linalg.norm(left - right, axis=-1)

    assert hand_gap(original).std() > 0.03
    assert np.abs(hand_gap(decoded) - hand_gap(original)).mean() < 0.005


def test_prepare_keeps_finished_takes(work):
    def saved():
        return {path: path.stat().st_mtime_ns for path in (work / "data" / "takes").iterdir()}

    before = saved()
    prepare(work / "takes", work / "data", workers=1)
    assert len(before) == 3
    assert saved() == before


def fixed_batch(work):
    settings = replace(load_recipe("starter", work / "recipe.toml").train, rollout_share=0)
    return settings, ClipSource(Prepared(work / "data"), settings).batch(np.random.default_rng(5))


def test_training_lowers_the_loss(work):
    (settings, batch), checkpoint = fixed_batch(work), load_checkpoint(work / "teacher")
    trained, untrained = (
        Objective(checkpoint.model(role), settings, denoising)(batch) for role in ("teacher", None)
    )
    assert trained < 0.5 * untrained


def test_untracked_fingers_teach_nothing(work):
    (settings, batch), model = fixed_batch(work), load_checkpoint(work / "teacher").model("teacher")
    fingerless = [clips.share(~clips.tracked.all(2)[:, 0], "cpu") for clips in batch[:1]]
    Objective(model, settings, denoising)(fingerless).backward()
    learns = model.denoiser.to_motion.weight.grad.any(1).numpy()
    assert learns.tolist() == [True] * 38 + [False] * 22


def test_the_student_is_nearer_the_teacher_than_skipped_steps_are(work):
    cospeech("distill", work / "teacher", *job(work, 80), "-o", work / "student")
    checkpoint, clips = load_checkpoint(work / "student"), fixed_batch(work)[1][1]
    inputs = clips.noise[:, :40], clips.tokens[:, -50:-40], clips.speech[:, -50:], clips.speaker
    with torch.no_grad():
        full = checkpoint.model("teacher").sample(*inputs, diffusion.spaced_steps(6))
        skipping, student = (
            checkpoint.model(role).sample(*inputs, checkpoint.sampler_steps)
            for role in ("teacher", "student")
        )
    assert (student - full).norm() < 0.8 * (skipping - full).norm()

    cospeech("export", work / "student", "-o", work / "bundle")
    noise = [np.random.default_rng(0).standard_normal((1, 40, 60), np.float32)]
    conditions = [tensor[:1] for tensor in inputs[1:]]
    with torch.no_grad():
        expected = checkpoint.model("student").sample(
            1.1 * torch.from_numpy(noise[0]), *conditions, checkpoint.sampler_steps
        )
    arrays = (tensor.numpy() for tensor in conditions)
    actual = Model(work / "bundle").sample(*arrays, [np.random.default_rng(0)])
    assert np.abs(actual - expected.numpy()).max() < 1e-4


def test_a_killed_run_resumes_to_the_same_weights(work, tmp_path):
    eager = "import sys, cospeech.cli, cospeech_training.train.loop as loop; "
    eager += "loop._SAVE_SECONDS = 0; cospeech.cli.main(sys.argv[1:])"
    arguments = ["train", *map(str, job(work, 150)), "-o", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-c", eager, *arguments]) as process:
        while process.poll() is None and not (tmp_path / CHECKPOINT).exists():
            time.sleep(0.02)
        process.kill()
    assert 0 < load_checkpoint(tmp_path).step < 150
    cospeech(*arguments)
    assert torch.allclose(weights(tmp_path), weights(work / "teacher"), atol=1e-5)


def test_two_processes_agree_with_one(work, tmp_path):
    text = (work / "recipe.toml").read_text().replace("[train]", '[train]\noptimiser = "adamw"')
    (config := tmp_path / "adamw.toml").write_text(text)
    options = [*job(work, 8), "--config", config]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    assert (
        in_subprocess("train", *options, "-o", tmp_path / "two", launcher=launcher).wait(300) == 0
    )
    cospeech("train", *options, "-o", tmp_path / "one")
    cospeech("train", *options, "--steps", 1, "-o", tmp_path / "start")
    one, two, start = (weights(tmp_path / name) for name in ("one", "two", "start"))
    assert (one - two).norm() < 0.01 * (one - start).norm()
    assert list((tmp_path / "two" / "curves").iterdir())


def test_one_process_trains_in_either_precision(work, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    for precision in ("auto", "fp32", "bf16"):
        cospeech("train", *job(work, 3), "--precision", precision, "-o", tmp_path / precision)
    auto, full, half = (weights(tmp_path / name) for name in ("auto", "fp32", "bf16"))
    assert 0 < (half - full).abs().max() < 0.02
    assert (auto - half).norm() < 0.1 * (auto - full).norm()


def test_fine_tuning_starts_from_a_bundle(work, tmp_path, capsys):
    options = ["--from", str(STARTER), "--steps", "1", "-o", str(tmp_path / "run")]
    assert main(["train", str(work / "data"), *options]) == 1
    assert "prepare this again with --model" in capsys.readouterr().err
    cospeech("prepare", work / "takes/ann", "-o", tmp_path / "data", "--model", STARTER)
    cospeech("train", tmp_path / "data", *options)
    tuned, start = load_checkpoint(tmp_path / "run"), load_checkpoint(STARTER)
    assert tuned.description.speakers == ["default", "calm", "lively"]
    name = "denoiser.fuse.weight"
    assert 0 < (tuned.tensors["teacher"][name] - start.tensors["teacher"][name]).abs().max() < 1e-3


def test_tensorboard_reads_the_curves(work):
    curves = EventAccumulator(str(work / "teacher" / "curves")).Reload()
    assert [point.step for point in curves.Scalars("loss/train")] == list(range(1, 151))
    assert curves.Scalars("loss/validation")[-1].value < curves.Scalars("loss/train")[0].value


def test_beat_layouts_pair_up(tmp_path):
    names = ["smplxflame_30/2_scott_0_1_1.npz", "wave16k/2_scott_0_1_1.wav"]
    names += [
        "textgrid/2_scott_0_1_1.TextGrid",
        "sem/2_scott_0_1_1.txt",
        "wave16k/2_scott_0_2_2.wav",
    ]
    names += [f"4/4_lawrence_0_6_6.{suffix}" for suffix in ("bvh", "wav", "json", "csv", "txt")]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "train_test_split.csv").write_text("id,type\n2_scott_0_2_2,test\n")
    found = {r.speaker: r for r in find_recordings(tmp_path).recordings}
    assert len(find_recordings(tmp_path).recordings) == 2
    assert (found["scott"].motion.suffix, found["scott"].words.suffix) == (".npz", ".TextGrid")
    assert (found["lawrence"].motion.suffix, found["lawrence"].words) == (".bvh", None)


def test_evaluate_writes_tables_and_pictures(work, voice, tmp_path, capsys):
    write_wav(tmp_path / "test/speech/demo/0.wav", voice[:40000])
    write_wav(tmp_path / "test/words/wave/0.wav", voice[:30000])
    (tmp_path / "test/words/wave/0.tsv").write_text("0\t0.5\twell\n0.5\t1\thello\n")
    options = ["--real", work / "takes/ann", "--corpus", work / "data", "--minutes", 1]
    options += [
        "--parts",
        "overall",
        "styles",
        "words",
        "drift",
        "samplers",
        "--clips",
        2,
        "--ddpm-steps",
        5,
    ]
    cospeech("evaluate", tmp_path / "test", "-o", tmp_path / "out", *options)
    overall = json.loads((tmp_path / "out/overall.json").read_text())
    assert list(overall) == ["window", "live", "utterance", "live, frame by frame", "real"]
    gestures = json.loads((tmp_path / "out/gestures.json").read_text())
    assert gestures["words"]["trigger words followed, %"] == 100
    assert "| FGD, raw data |" in capsys.readouterr().out
    assert (tmp_path / "out/live-styles.png").stat().st_size > 20000
