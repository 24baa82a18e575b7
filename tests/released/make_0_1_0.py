"""Made 0.1.0.tar.xz. It must import cospeech 0.1.0, and takes an empty folder to work in.

The input is the demo's synthetic voice, a waving arm, and random word vectors and encoder.
"""

import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import safetensors.torch

from cospeech import GestureStream, Model, read_audio
from cospeech.audio.files import write_wav
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.model.bundle import STARTER, Bundle
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import at_rest
from cospeech.speech.hearing import hear
from cospeech_training.train.checkpoint import load_checkpoint
from paper_speech.stand_ins import tiny_encoder, tiny_vectors
from released.signals import UNEVEN, WORDS, in_chunks, recording
from training.tiny import cospeech

RECIPE = """[model]
width = {width}
layers = 1
heads = 1
feed_forward = 8
condition_width = {condition}
local_heads = 1
[train]
clips = [[120, 2, 1.0]]
learning_rate = 0.003
warmup_steps = 0
[distill]
clips = [[120, 2, 1.0]]
sampler_steps = [999, 500]
teacher_steps = 2
warmup_steps = 0
"""


def write_take(path, audio):
    frames, rest = len(audio) * 30 // 16000, at_rest(HUMANOID)
    rotations = np.repeat(rest.rotations, frames, 0)
    half_angle = 0.4 * np.sin(np.arange(frames) / 7)
    rotations[:, JOINT["leftLowerArm"], 1] = np.sin(half_angle)
    rotations[:, JOINT["leftLowerArm"], 3] = np.cos(half_angle)
    motion = Motion(skeleton=HUMANOID, root=np.repeat(rest.root, frames, 0), rotations=rotations)
    write_wav(path.with_suffix(".wav"), audio)
    write_bvh(path.with_suffix(".bvh"), animated_bvh(bvh_skeleton(), motion))
    path.with_suffix(".tsv").write_text("1\t2\thello world\n")


def make(work):
    pcm = (read_audio(STARTER.parent / "demo.ogg")[:48000] * 32767).round().astype(np.int16)
    audio, out = recording(pcm), work / "0.1.0"
    golden = {"pcm": pcm, "causal": hear(Bundle().hearing, audio, WORDS)}
    write_take(work / "takes" / "ann" / "one", audio[:96000])
    hearing = ["--word-vectors", tiny_vectors(work / "words.vec", 4), "--no-int8"]
    hearing += ["--speech-encoder", tiny_encoder(work / "encoder", 16)]
    for name, width, options in ("starter", 8, []), ("paper", 4, hearing):
        folder = out / name
        options = ["--recipe", name, "--workers", 1, *options]
        cospeech("prepare", work / "takes", "-o", folder / "data", *options)
        (folder / "recipe.toml").write_text(RECIPE.format(width=width, condition=width // 4))
        job = [folder / "data", "--config", folder / "recipe.toml", "--precision", "fp32"]
        cospeech("train", *job, "--steps", 4, "-o", folder / "teacher")
        cospeech("distill", folder / "teacher", *job, "--steps", 2, "-o", folder / "student")
        cospeech("export", folder / "student", "-o", folder / "bundle")
        stream = GestureStream(Model(folder / "bundle", backend="cpu"), seed=1, native=True)
        stream.push_words(WORDS)
        stream.push_audio(audio)
        golden[f"{name}_rotations"] = stream.pull().rotations[::30]
        if name == "paper":
            shutil.rmtree(folder / "student")  # to keep the archive small, as for the next line
            shutil.rmtree(folder / "data" / "takes")
            continue
        resumed = shutil.copytree(folder / "teacher", work / "resumed")
        cospeech("train", *job, "--steps", 7, "-o", resumed)
        weights = load_checkpoint(resumed).tensors["teacher"]
        safetensors.torch.save_file(weights, folder / "teacher_at_step_7.safetensors")
    paper = Bundle(out / "paper" / "bundle").hearing
    golden["paper"] = hear(paper, audio, WORDS).astype(np.float16)
    golden["paper_uneven"] = in_chunks(paper, audio, UNEVEN).astype(np.float16)
    np.savez(out / "golden.npz", **golden)
    for curves in out.glob("*/*/curves/*"):
        curves.rename(curves.with_name("events.out.tfevents.0"))  # The name held the host's.
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz", dereference=True) as tar:
        tar.add(out, out.name)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
