"""A checkpoint: one safetensors file, written whole, with all that a bundle or a resume needs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cospeech.errors import UserError
from cospeech.files import check_format, written_whole
from cospeech.model import bundle, parts
from cospeech_training.data.prepared import Description, description_in, description_of
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.model.layouts import build_model
from cospeech_training.recipe import Sizes

FORMAT_VERSION = 2
CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Checkpoint:
    description: Description
    sizes: Sizes
    widths: dict[str, int]  # of a token's motion and speech, and of the speaker vector
    files: dict[str, bytes]  # the normalisation and any word table, as a bundle holds them
    hearing: str | None  # the folder of a speech encoder and word vectors, too large to hold here
    # Groups of tensors: "teacher" and "student" (averaged weights), and what a resume needs.
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    sampler_steps: list[int] = field(default_factory=list)  # the student's
    noise_scale: float = 1.0  # the student's
    step: int = 0
    job: dict[str, Any] = field(default_factory=dict)  # what a resumed run must match

    def model(self, role: str | None = None) -> ClipModel:
        """The "teacher" or the "student"; with no role, an untrained model."""
        model = build_model(self.sizes, self.widths)
        if role:
            model.load_state_dict(self.tensors[role])
        return model.eval()

    def save(self, run: Path) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        for name, content in self.files.items():
            flat[f"files/{name}"] = torch.frombuffer(bytearray(content), dtype=torch.uint8)
        header = {
            "format": FORMAT_VERSION,
            "description": asdict(self.description),
            "sizes": asdict(self.sizes),
            "widths": self.widths,
            "hearing": self.hearing,
            "sampler_steps": self.sampler_steps,
            "noise_scale": self.noise_scale,
            "step": self.step,
            "job": self.job,
        }
        with written_whole(run / CHECKPOINT) as scratch:
            # Python writes it, because `save_file` would hide that the disk is full.
            scratch.write_bytes(safetensors.torch.save(flat, {"cospeech": json.dumps(header)}))


def inherited_files(folder: Path, description: Description) -> tuple[dict[str, bytes], str | None]:
    """A checkpoint's `files` and `hearing`, from prepared data or a bundle."""
    files = {parts.POSES: (folder / parts.POSES).read_bytes()}
    if description.hearing == parts.CAUSAL:
        return files | {parts.WORDS: (folder / parts.WORDS).read_bytes()}, None
    is_paper = description.hearing == parts.PAPER
    return files, str((folder / parts.HEARING).resolve()) if is_paper else None


def teacher_of_bundle(folder: Path) -> Checkpoint:
    opened = bundle.Bundle(folder)
    weights = safetensors.torch.load_file(opened.checked(bundle.TEACHER_WEIGHTS))
    shape = Sizes(**opened.stated["sizes"]), opened.manifest.widths
    description = description_of(opened)
    inherited = inherited_files(folder, description)
    return Checkpoint(description, *shape, *inherited, {"teacher": weights})


def load_checkpoint(run: Path) -> Checkpoint:
    """From a run's folder, or a bundle's."""
    if (run / bundle.MANIFEST).is_file():
        return teacher_of_bundle(run)
    path = run / CHECKPOINT if run.is_dir() else run
    if not path.exists():
        raise UserError(
            f"there is no {path}; give a bundle, or a folder that `cospeech train` wrote"
        )
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["cospeech"])
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        check_format(path, "checkpoint", header["format"], FORMAT_VERSION)
        description = description_in(path, header)
        del header["format"], header["description"]
        files = {name: content.numpy().tobytes() for name, content in groups.pop("files").items()}
        sizes = Sizes(**header.pop("sizes"))
        return Checkpoint(description, sizes, files=files, tensors=groups, **header)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is not a checkpoint ({error}); give a folder that `cospeech train` wrote"
        ) from error
