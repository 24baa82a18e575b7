"""PyTorch as a backend, for the teacher. On a GPU, each shape of a step is a CUDA graph."""

import numpy as np
import torch
from torch import Tensor

from cospeech.errors import UserError
from cospeech.model.backends.base import Feed, shapes
from cospeech.model.bundle import Bundle
from cospeech_training.model.clip_model import TeacherStep
from cospeech_training.train.checkpoint import teacher_of_bundle


class TorchBackend:
    def __init__(self, bundle: Bundle, distilled: bool) -> None:
        if distilled:
            raise UserError("the torch backend runs the teacher; choose the ddim or ddpm sampler")
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self.name = f"torch-{self._device}"
        self._step = TeacherStep(teacher_of_bundle(bundle.folder).model("teacher")).to(self._device)
        self._captured: dict[tuple, tuple[torch.cuda.CUDAGraph, dict[str, Tensor], Tensor]] = {}

    @torch.no_grad()
    def run(self, feed: Feed) -> np.ndarray:
        given = {name: torch.from_numpy(array) for name, array in feed.items()}
        if self._device == "cpu":
            return self._step(**given).numpy()
        if (key := shapes(feed)) not in self._captured:
            self._captured[key] = self._capture({name: x.cuda() for name, x in given.items()})
        graph, inputs, output = self._captured[key]
        for name, tensor in given.items():
            inputs[name].copy_(tensor)
        graph.replay()
        return output.cpu().numpy()

    def _capture(
        self, inputs: dict[str, Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, dict[str, Tensor], Tensor]:
        side = torch.cuda.Stream()  # Capture needs a warm-up away from the default stream.
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._step(**inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = self._step(**inputs)
        return graph, inputs, output
