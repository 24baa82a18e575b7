"""The benchmark's parts that need PyTorch: the yardstick, the paper's size, and training."""

import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from cospeech.audio.files import write_wav
from cospeech.bench.measure import Row, Rows, command, speech, timings
from cospeech.bench.offline import hops, motion_for
from cospeech.errors import needs_extra
from cospeech.files import written_whole
from cospeech.formats.output import motion_writer
from cospeech.model import bundle
from cospeech.model.backends import open_backend
from cospeech.model.backends.base import example_feed
from cospeech.model.runtime import Model
from cospeech.perform.schedule import WINDOW
from cospeech.pose import rotations as quat
from cospeech.pose.joint_matrices import JointCodec, joint_rows
from cospeech.speech.paper.hearing import MANIFEST, PaperHearing
from cospeech_client.wire import FPS
from cospeech_exporter.dsg import WIDTHS
from cospeech_exporter.export import export_bundle
from cospeech_training.data import genea
from cospeech_training.data.motion_files import HUMANOID_CM
from cospeech_training.data.prepared import Description
from cospeech_training.recipe import load_recipe
from cospeech_training.train.checkpoint import Checkpoint

# A bundle has one speech encoder. The random one also keeps it in float32, in this folder.
_FLOAT_HEARING = "hearing-float32"
_WAVLM_LARGE = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
}


@torch.no_grad()
def yardstick() -> Row:
    """One pass of a plain PyTorch encoder of the paper's size. The peers were timed against it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    layer = torch.nn.TransformerEncoderLayer(512, 4, 1024, activation="gelu")
    encoder = torch.nn.TransformerEncoder(layer, 8, enable_nested_tensor=False).eval()
    seconds = timings(partial(encoder, torch.randn(151, 1, 512)), 40)
    torch.set_num_threads(threads)
    return Row.of("yardstick", seconds)


def paper(folder: Path, backend: str, scale: float) -> Rows:
    """`folder` is a distilled paper bundle. If it is not there, one with random weights is made.

    The CPU is timed in int8 and in float32, and then `backend` if it is another.
    """
    if not folder.exists():
        _random_paper_bundle(folder)
    chosen = Model(folder, "distilled", threads=2, backend=backend)
    on_cpu = ["cpu-int8", "cpu"] if chosen.bundle.has(bundle.STUDENT_INT8) else ["cpu"]
    for name in dict.fromkeys([*on_cpu, chosen.backend]):
        note = describe_cpu() + (f"; {backend} takes this" if name == chosen.backend else "")
        yield from _paper_rows(Model(folder, "distilled", threads=2, backend=name), scale, note)


def _paper_rows(model: Model, scale: float, note: str) -> Rows:
    opened, steps = model.bundle, len(model.steps)
    kind = {"cpu-int8": "int8", "cpu": "float32"}.get(model.backend, model.backend)
    run = partial(open_backend(model.backend, opened, True, 2).run, example_feed(opened, True))
    clip = timings(run, max(round(40 * scale), 1))
    yield Row.of(f"paper size, a clip in {steps} steps ({kind})", clip, note=note)
    yield Row.of(f"paper size, one of those steps ({kind})", [seconds / steps for seconds in clip])

    hearing_folder = opened.folder / _FLOAT_HEARING
    if kind != "float32" or not hearing_folder.is_dir():
        hearing_folder = opened.folder / bundle.HEARING
    opened.hearing = PaperHearing(hearing_folder, threads=2)
    encoder = json.loads((hearing_folder / MANIFEST).read_bytes())["encoder"]["precision"]
    name = f"paper recipe, whole pipeline, a second of speech ({kind}, encoder in {encoder})"
    yield from hops(name, model, WINDOW, max(88 * scale, 12), per=WINDOW.hop / FPS)


def describe_cpu() -> str:
    """Its name, and whether it has VNNI: the x86 instructions that make int8 products fast."""
    cpu = torch.cpu.get_capabilities()
    has_vnni = cpu.get("avx_vnni") or cpu.get("avx512_vnni")
    return f"{cpu['cpu_name']}, {'with' if has_vnni else 'without'} VNNI"


def _random_paper_bundle(out: Path) -> None:
    with needs_extra("paper"):
        from transformers import WavLMConfig, WavLMModel

        from cospeech_exporter.hearing import write_hearing
    recipe = load_recipe("paper")
    # The humanoid, with still joints added to make the paper's 62.
    spare = len(genea.SKELETON.joints) - len(HUMANOID_CM.joints)
    skeleton = replace(
        HUMANOID_CM,
        joints=(*HUMANOID_CM.joints, *(f"spare{n}" for n in range(spare))),
        parents=HUMANOID_CM.parents + (0,) * spare,
        offsets=np.pad(HUMANOID_CM.offsets, ((0, spare), (0, 0))),
    )
    [mean] = joint_rows(
        np.tile(quat.IDENTITY, (1, len(skeleton.joints), 1)), skeleton.offsets[None]
    )
    poses = safetensors.numpy.save(JointCodec.on(skeleton, mean, 0 * mean + 0.1).arrays())
    with tempfile.TemporaryDirectory() as name, written_whole(out) as folder:
        scratch = Path(name)
        WavLMModel(WavLMConfig.from_dict(_WAVLM_LARGE)).save_pretrained(scratch / "encoder")
        (scratch / "words.vec").write_text("1 300\nhello" + " 0.1" * 300 + "\n")
        sources = scratch / "words.vec", str(scratch / "encoder")
        write_hearing(scratch / bundle.HEARING, *sources)
        description = Description("paper", genea.SPEAKERS, "MIT", "random weights")
        files, hearing = {bundle.POSES: poses}, str(scratch / bundle.HEARING)
        checkpoint = Checkpoint(description, recipe.model, WIDTHS, files, hearing)
        weights = checkpoint.model().state_dict()
        checkpoint.tensors = {"teacher": weights, "student": weights}
        checkpoint.sampler_steps = recipe.distill.sampler_steps
        export_bundle(checkpoint, folder)
        write_hearing(folder / _FLOAT_HEARING, *sources, int8=False)


def training(scale: float) -> Rows:
    takes, steps = max(round(20 * scale), 1), max(round(100 * scale**2), 1)
    with tempfile.TemporaryDirectory() as name:
        scratch, audio = Path(name), speech(60)
        motion = motion_for(Model(), audio)
        for number in range(takes):
            write_wav(path := scratch / "takes" / f"{number}.wav", audio)
            motion_writer(".bvh")(path.with_suffix(".bvh"), motion, path)
        data, teacher = scratch / "data", scratch / "teacher"
        yield command(f"prepare {takes} minutes", ["prepare", scratch / "takes", "-o", data])
        job = [data, "--steps", steps, "-o"]
        yield command(f"train {steps} steps", ["train", *job, teacher])
        yield command(f"distill {steps} steps", ["distill", teacher, *job, scratch / "student"])
