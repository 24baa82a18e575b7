"""Make the motion for each of `generate`'s files, on every core if there are many."""

import argparse
import time
from collections import abc
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cospeech.commands._gesture_options import new_stream, open_model, open_speech
from cospeech.errors import UserError
from cospeech.formats.bone_map import read_bone_map
from cospeech.formats.output import MotionWriter, motion_writer
from cospeech.formats.pairing import best_transcript
from cospeech.pose.motion import Motion
from cospeech.preloading import importing_meanwhile

if TYPE_CHECKING:
    from cospeech.model.runtime import Model
    from cospeech.perform.stream import GestureStream
    from cospeech.pose.build import Build

_WORTH_SHARING = 3.0  # seconds of work that are left; a helper takes most of one to start
_LEAST_TIMED = 0.25  # seconds of work that give a fair estimate
_MOST_HELPERS = 7

Outcome = Motion | UserError | None  # a clip, the reason for a skip, or None once a file is written


class Job(NamedTuple):
    audio: Path
    transcripts: list[Path]
    partner: Path | None  # its audio
    output: Path


class Generator:
    """A pickled copy opens a model and a writer of its own, and makes the same motion."""

    def __init__(self, arguments: argparse.Namespace, suffix: str) -> None:
        self._arguments, self._suffix = arguments, suffix
        self._is_folder = arguments.audio.is_dir()
        self._as_clips = self._is_folder and not arguments.format
        self.writer = self._open_writer()
        with importing_meanwhile("cospeech.offline", *(["chardet"] if arguments.words else [])):
            self._build = _build_of(self.writer) if arguments.body_fit else None
            self._model = self._open_model(threads=0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name not in ("writer", "_model")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._model = self._open_model(threads=1)
        if not self._as_clips:
            self.writer = self._open_writer()
            self.writer.is_face_checked = True  # The original gives that warning.

    def make(self, job: Job) -> Motion | None:
        """Write the job's file, or else return its clip."""
        from cospeech.offline import gesture, with_partner

        arguments, words = self._arguments, self._arguments.words
        if self._is_folder:
            check_replaceable(job.output, arguments)
            words = best_transcript(job.transcripts, job.audio, arguments.tier)
        stream = self._new_stream()
        speech = open_speech(arguments, job.audio, words)
        speech = with_partner(speech, job.partner) if job.partner else speech
        motion = gesture(stream, speech, arguments.settle)
        if self._as_clips:
            return motion
        self.writer(job.output, motion, job.audio, job.partner)
        return None

    def make_all(self, jobs: list[Job]) -> abc.Generator[Outcome, None, None]:
        """In order. The first jobs are timed, to tell whether the rest are worth sharing out."""
        from cospeech.sharing import shared_out

        self._new_stream()  # A bad option stops the whole run, and is not reported for each file.
        yield self._attempt(jobs[0])  # It loads much that the others need, so it is not timed.
        start = time.perf_counter()
        for done, job in enumerate(jobs[1:], 1):
            yield self._attempt(job)
            seconds, left = time.perf_counter() - start, len(jobs) - 1 - done
            is_worth = seconds >= _LEAST_TIMED and seconds / done * left > _WORTH_SHARING
            if is_worth and left > 1 and (helpers := self._helper_count()):
                self._prepare_to_share()
                yield from shared_out(self._attempt, jobs[-left:], min(helpers, left - 1))
                return

    def _attempt(self, job: Job) -> Outcome:
        try:
            return self.make(job)
        except UserError as error:
            return UserError(str(error))  # A subclass might not survive pickling.

    def _new_stream(self) -> "GestureStream":
        stream = new_stream(self._model, self._arguments, self._arguments.native)
        stream.role.direction.build = self._build
        return stream

    def _helper_count(self) -> int:
        """A model that is too heavy to run live, or is on a GPU, is loaded only once."""
        import psutil

        from cospeech.cores import usable_cores

        if self._model.backend != "cpu" or "live" not in self._model.bundle.manifest.modes:
            return 0
        # Each takes about as much memory as this process, which with a large Vosk model is much.
        room = psutil.virtual_memory().available // (2 * psutil.Process().memory_info().rss)
        return min(usable_cores() - 1, _MOST_HELPERS, room)

    def _prepare_to_share(self) -> None:
        """Settle what each helper would otherwise choose or download for itself."""
        from cospeech.offline import find_vosk_model

        arguments = self._arguments
        arguments.backend = self._model.backend
        if arguments.recognition and not (arguments.words or arguments.vosk_model):
            arguments.recognition = find_vosk_model(None) is not None
        self._model = self._open_model(threads=1)

    def _open_model(self, threads: int) -> "Model":
        arguments = self._arguments
        return open_model(arguments, arguments.model, arguments.sampler, arguments.steps, threads)

    def _open_writer(self) -> MotionWriter:
        arguments = self._arguments
        bone_map = read_bone_map(arguments.bone_map) if arguments.bone_map else None
        return motion_writer(self._suffix, arguments.rig, arguments.native, bone_map)


def check_replaceable(output: Path, arguments: argparse.Namespace) -> None:
    if output.exists() and not arguments.overwrite:
        raise UserError(f"{output} exists; give --overwrite to replace it")


def _build_of(writer: MotionWriter) -> "Build | None":
    if not writer.rig:
        return None
    from cospeech.formats.avatar_body import measure_avatar, measure_rig
    from cospeech.pose.build import build_of

    body = measure_avatar(writer.avatar) if writer.avatar else measure_rig(writer.rig)
    return build_of(body) if body else None
