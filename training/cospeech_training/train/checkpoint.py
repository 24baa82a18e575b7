"""A checkpoint: one safetensors file, written whole, with all that a bundle or a resume needs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cospeech.errors import UserError
from cospeech.files import check_format, written_whole
from cospeech.model import bundle
from cospeech_training.data.prepared import Description, description_of
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.model.layouts import build_model
from cospeech_training.recipe import Sizes

FORMAT_VERSION = 1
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
        }
        with written_whole(run / CHECKPOINT) as scratch:
            safetensors.torch.save_file(flat, scratch, {"cospeech": json.dumps(header)})


def inherited_files(folder: Path) -> tuple[dict[str, bytes], str | None]:
    """A checkpoint's `files` and `hearing`, from prepared data or a bundle."""
    hearing = (
        str((folder / bundle.HEARING).resolve()) if (folder / bundle.HEARING).is_dir() else None
    )
    names = [bundle.POSES] if hearing else [bundle.POSES, bundle.WORDS]
    return {name: (folder / name).read_bytes() for name in names}, hearing


def teacher_of_bundle(folder: Path) -> Checkpoint:
    opened = bundle.Bundle(folder)
    weights = safetensors.torch.load_file(opened.checked(bundle.TEACHER_WEIGHTS))
    shape = Sizes(**opened.stated["sizes"]), opened.manifest.widths
    return Checkpoint(
        description_of(opened), *shape, *inherited_files(folder), {"teacher": weights}
    )


def load_checkpoint(run: Path) -> Checkpoint:
    """From a run's folder, or a bundle's."""
    if (run / bundle.MANIFEST).is_file():
        return teacher_of_bundle(run)
    path = run / CHECKPOINT if run.is_dir() else run
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["cospeech"])
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except (SafetensorError, OSError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not a checkpoint ({error}); give a folder that `cospeech train` wrote"
        ) from error
    check_format(path, "checkpoint", header.pop("format"), FORMAT_VERSION)
    return Checkpoint(
        Description(**header.pop("description")),
        Sizes(**header.pop("sizes")),
        files={name: content.numpy().tobytes() for name, content in groups.pop("files").items()},
        tensors=groups,
        **header,
    )
