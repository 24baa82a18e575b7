"""A hearing folder: the speech encoder and the word vectors. Nothing in it is run as code."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from cospeech.errors import UserError
from cospeech.files import check_format, file_checksum
from cospeech.speech.hearing import Extractor, Prosody, WithoutForesight
from cospeech.speech.paper import vectors
from cospeech.speech.paper.encoder import SpeechEncoder
from cospeech.speech.paper.extractor import PITCH_COLUMN, SIGNAL_VALUES, PaperExtractor
from cospeech.speech.paper.word_track import FLAGS, PaperWordTrack

FORMAT_VERSION = 1
MANIFEST = "hearing.json"
ENCODER = "encoder.onnx"
_CURE = "copy or make the bundle again"


class PaperHearing(WithoutForesight):
    """Any number of streams can share it. The encoder and the vectors load when first asked for."""

    words_cue_gestures = False

    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._folder, self._threads = folder, threads
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            check_format(folder, "hearing", manifest["format"], FORMAT_VERSION)
            self.feature_count: int = SIGNAL_VALUES + manifest["encoder"]["width"]
            self.word_count: int = manifest["word_width"] + len(FLAGS)
            self._checksum = manifest["encoder"]["checksum"]
            sizes = dict(manifest["sizes"])
            for name, size in sizes.items():  # checksums would take seconds
                if (folder / name).stat().st_size != size:
                    raise UserError(f"{folder / name} is damaged (its size differs); {_CURE}")
        except OSError as error:
            raise UserError(f"cannot read {error.filename} ({error.strerror}); {_CURE}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{folder / MANIFEST} is damaged ({error!r}); {_CURE}") from error
        self._open_vectors = vectors.open_model if vectors.MODEL in sizes else vectors.open_table

    def extractor(self, seed: int = 0) -> PaperExtractor:
        return PaperExtractor(self._encoder)

    def extract_together(
        self,
        extractors: Sequence[Extractor],
        blocks: Sequence[np.ndarray],
        first_frames: Sequence[int],
    ) -> np.ndarray:
        """One stream at a time: the encoder is bound by its matrix products, not by calls."""
        streams = zip(extractors, blocks, first_frames, strict=True)
        return np.array([extractor.extract(block, first) for extractor, block, first in streams])

    def word_track(self) -> PaperWordTrack:
        return PaperWordTrack(self._look_up, self.word_count - len(FLAGS))

    def prosody(self, features: np.ndarray) -> Prosody:
        """These features hold no measure of stress, and no pitch relative to the speaker's."""
        nothing = np.zeros(features.shape[:-1], np.float32)
        return Prosody(features[..., PITCH_COLUMN] > 0, nothing, nothing)

    @cached_property
    def _encoder(self) -> SpeechEncoder:
        path = self._folder / ENCODER
        if file_checksum(path) != self._checksum:
            raise UserError(f"{path} is damaged (its checksum differs); {_CURE}")
        return SpeechEncoder(path, self._threads)

    @cached_property
    def _look_up(self) -> vectors.LookUp:
        try:
            return self._open_vectors(self._folder)
        except ValueError as error:
            raise UserError(f"the word vectors in {self._folder} are damaged; {_CURE}") from error
