"""Tiny data sets and recipes, made from the starter's own motion."""

import numpy as np

from cospeech.audio.files import write_wav
from cospeech.cli import main
from cospeech.formats.bvh_native import native_bvh
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.perform.stream import GestureStream
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from cospeech_client.wire import Skeleton
from cospeech_training.data import genea
from files import rigs

RECIPE = """
[model]
width = 32
layers = 1
heads = 2
feed_forward = 32
condition_width = 32
local_heads = 2
dropout = 0.0
[train]
clips = {clips}
learning_rate = 0.003
warmup_steps = 2
ema = 0.5
[distill]
clips = {clips}
sampler_steps = [999, 500]
teacher_steps = 3
learning_rate = 0.002
warmup_steps = 2
ema = 0.5
"""


def cospeech(*arguments):
    if arguments[0] in ("train", "distill") and "--precision" not in arguments:
        arguments = (*arguments, "--precision", "fp32")  # "auto" depends on the processor.
    assert main([str(argument) for argument in arguments]) == 0


def refusal(capsys, *arguments):
    """The message of a command that must fail."""
    capsys.readouterr()
    assert main([str(argument) for argument in arguments]) == 1
    return capsys.readouterr().err.splitlines()[-1]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_takes(folder, model, voice, count=1):
    audio = np.resize(voice, 6 * 16000)
    for seed in range(count):
        write_wav(folder / f"{seed}.wav", audio)
        motion = motion_for(model, audio, seed)
        write_bvh(folder / f"{seed}.bvh", animated_bvh(bvh_skeleton(), motion))
    return folder


def write_recipe(folder, name):
    clips = [[120, 4, 1.0]] if name == "paper" else [[9, 16, 0.1], [120, 4, 0.9]]
    (folder / "recipe.toml").write_text(RECIPE.format(clips=clips))
    return folder / "recipe.toml"


def motion_for(model, audio, seed):
    stream = GestureStream(model, seed=seed, native=True)
    stream.push_audio(audio)
    stream.finish()
    return stream.pull()


def genea_template():
    """GENEA's joints at the humanoid's places; those that it lacks sit on their parents."""
    joints, parents = genea.SKELETON.joints, genea.SKELETON.parents
    spine = {"spine": "b_spine0", "chest": "b_spine2", "upperChest": "b_spine3"}
    named = {spine.get(name, rigs.genea(name)): joint for name, joint in JOINT.items()}
    ours = {bone: named[name] for bone, name in enumerate(joints) if name in named}
    t_pose, places = 100 * at_rest(HUMANOID).positions()[0], np.zeros((len(joints), 3), "f")
    for joint in range(1, len(joints)):
        places[joint] = t_pose[ours[joint]] if joint in ours else places[parents[joint]]
    skeleton = Skeleton(joints, parents, places - places[[0, *parents[1:]]])
    return native_bvh(at_rest(skeleton))


def write_genea(folder, model, voice):
    """Two sessions of one role. The second speaker's fingers are marked as not tracked."""
    role = folder / "trn" / "main-agent"
    rows = ["prefix,main-agent_id,main-agent_has_fingers,interloctr_id,interloctr_has_fingers"]
    for number, fingers in enumerate(["finger_incl", "finger_excl"]):
        rows.append(f"trn_2023_v0_00{number},{number + 4},{fingers},1,finger_incl")
        name, audio = f"trn_2023_v0_00{number}_main-agent", np.resize(voice, 8 * 16000)
        write_wav(role / "wav" / f"{name}.wav", audio)
        motion = motion_for(model, audio, number)
        write_bvh(role / "bvh" / f"{name}.bvh", animated_bvh(genea_template(), motion))
        (role / "tsv").mkdir(exist_ok=True)
        (role / "tsv" / f"{name}.tsv").write_text("1\t2\thello world\n3\t4\t#\n")
    (folder / "trn" / "metadata.csv").write_text("\n".join(rows))
    return folder
