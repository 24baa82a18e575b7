"""Import the checkpoint that the authors of DiffuseStyleGesture+ released."""

import pickle
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from cospeech.errors import UserError
from cospeech.files import scratch_in
from cospeech.model.bundle import HEARING, POSES
from cospeech.pose.joint_matrices import JOINT_VALUES, JointCodec
from cospeech.speech.paper import PaperHearing
from cospeech_exporter.export import check_replaceable, export_bundle
from cospeech_exporter.hearing import write_hearing
from cospeech_training.data import genea
from cospeech_training.data.prepared import Description
from cospeech_training.outputs import needs_space
from cospeech_training.recipe import load_recipe
from cospeech_training.train.checkpoint import Checkpoint

WIDTHS = {"motion": 2232, "speech": 1435 + 1, "speaker": len(genea.SPEAKERS) + 1}
_DESCRIPTION = Description(
    "paper", genea.SPEAKERS, genea.LICENCE, f"DiffuseStyleGesture+ (Yang et al.); {genea.CREDITS}"
)
# Parts of our tensors' names, and the authors' for the same.
_THEIRS = {
    "denoiser.": "",
    "embed_step.": "embed_timestep.time_embed.",
    "embed_speaker.": "embed_style.",
    "embed_seed.": "embed_text.",
    "embed_speech.": "WavEncoder.audio_feature_map.",
    "embed_motion.": "input_process.poseEmbedding.",
    "fuse.": "input_process2.",
    "layers.": "seqTransEncoder.layers.",
    "attention_in.": "self_attn.in_proj_",
    "attention_out.": "self_attn.out_proj.",
    "attention_norm.": "norm1.",
    "expand.": "linear1.",
    "contract.": "linear2.",
    "output_norm.": "norm2.",
    "to_motion.": "output_process.poseFinal.",
}


def authors_name(name: str) -> str:
    for ours, theirs in _THEIRS.items():
        name = name.replace(ours, theirs)
    return name


def read_authors_checkpoint(path: Path) -> Checkpoint:
    """Only tensors are loaded, so the file cannot run code."""
    try:
        theirs = dict(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is not a checkpoint of plain tensors; download it again"
        ) from error
    checkpoint = Checkpoint(_DESCRIPTION, load_recipe("paper").model, WIDTHS, {}, None)
    weights = checkpoint.tensors["teacher"] = checkpoint.model().state_dict()
    for name, ours in weights.items():
        found = theirs.get(authors_name(name))
        if not isinstance(found, torch.Tensor) or found.shape != ours.shape:
            raise UserError(
                f"{path} has no {authors_name(name)} of shape {list(ours.shape)}; "
                "give the authors' TWH checkpoint, model001200000.pt"
            )
        weights[name] = found.float()
    return checkpoint


def authors_codec(mean_file: Path, std_file: Path) -> JointCodec:
    mean, std = _statistic(mean_file), _statistic(std_file)
    if std.min() < 0:
        raise UserError(f"{std_file} holds negative values; --mean and --std may be swapped")
    return JointCodec.on(genea.SKELETON, mean, std)


def import_dsg(
    checkpoint_file: Path,
    mean: Path,
    std: Path,
    word_vectors: Path,
    speech_encoder: str,
    int8: bool,
    out: Path,
) -> dict[str, float]:
    checkpoint = read_authors_checkpoint(checkpoint_file)
    checkpoint.files = {POSES: safetensors.numpy.save(authors_codec(mean, std).arrays())}
    check_replaceable(out, checkpoint)
    with needs_space(out), scratch_in(out.resolve().parent) as scratch:
        write_hearing(folder := scratch / HEARING, word_vectors, speech_encoder, int8)
        hearing = PaperHearing(folder)
        if (hearing.feature_count, hearing.word_count) != (1133, 302):
            raise UserError(
                f"these give {hearing.feature_count} audio and {hearing.word_count} word values, "
                "not 1133 and 302; give WavLM Large and crawl-300d-2M.vec"
            )
        checkpoint.hearing = str(folder)
        return export_bundle(checkpoint, out)


def _statistic(path: Path) -> np.ndarray:
    count = len(genea.SKELETON.joints) * JOINT_VALUES
    try:
        return np.load(path).reshape(count)
    except (ValueError, EOFError, AttributeError) as error:
        raise UserError(
            f"{path} does not hold {count} values; give the authors' gesture_TWH_*_v0.npy"
        ) from error
