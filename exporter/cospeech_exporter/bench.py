"""The benchmark's parts that need PyTorch: the yardstick, the paper's size, and training."""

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
from cospeech.formats.output import motion_writer
from cospeech.model import bundle
from cospeech.model.backends import open_backend
from cospeech.model.backends.base import example_feed
from cospeech.model.runtime import Model
from cospeech.perform.schedule import WINDOW
from cospeech.pose import rotations as quat
from cospeech.pose.joint_matrices import JointCodec, joint_rows
from cospeech_client.wire import FPS
from cospeech_exporter.dsg import WIDTHS
from cospeech_exporter.export import export_bundle
from cospeech_training.data import genea
from cospeech_training.data.motion_files import HUMANOID_CM
from cospeech_training.data.prepared import Description
from cospeech_training.recipe import load_recipe
from cospeech_training.train.checkpoint import Checkpoint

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
    """`folder` is a distilled paper bundle. If it is not there, one with random weights is made."""
    if not folder.exists():
        _random_paper_bundle(folder)
    model = Model(folder, "distilled", threads=2, backend=backend)
    run = partial(
        open_backend(backend, model.bundle, True, 2).run, example_feed(model.bundle, True)
    )
    clip = timings(run, round(40 * scale))
    steps = len(model.steps)
    yield Row.of(f"paper size, a clip in {steps} steps ({model.backend})", clip)
    yield Row.of("paper size, one of those steps", [seconds / steps for seconds in clip])
    name = "paper recipe, whole pipeline, a second of speech"
    yield from hops(name, model, WINDOW, max(88 * scale, 12), per=WINDOW.hop / FPS)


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
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        WavLMModel(WavLMConfig.from_dict(_WAVLM_LARGE)).save_pretrained(scratch / "encoder")
        (scratch / "words.vec").write_text("1 300\nhello" + " 0.1" * 300 + "\n")
        write_hearing(scratch / bundle.HEARING, scratch / "words.vec", str(scratch / "encoder"))
        description = Description("paper", genea.SPEAKERS, "MIT", "random weights")
        files, hearing = {bundle.POSES: poses}, str(scratch / bundle.HEARING)
        checkpoint = Checkpoint(description, recipe.model, WIDTHS, files, hearing)
        weights = checkpoint.model().state_dict()
        checkpoint.tensors = {"teacher": weights, "student": weights}
        checkpoint.sampler_steps = recipe.distill.sampler_steps
        export_bundle(checkpoint, out)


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
