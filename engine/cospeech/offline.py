"""Motion for a whole audio file, from the same stream that the server drives."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cospeech.audio.files import audio_blocks
from cospeech.errors import UserError
from cospeech.perform.layers.posture import SETTLE_FRAMES
from cospeech.perform.partner import Partner, hear_partners
from cospeech.perform.stream import GestureStream
from cospeech.pose import measures
from cospeech.pose.humanoid import JOINT, joints_named
from cospeech.pose.motion import Motion, concatenate
from cospeech.settings import blaming
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.recogniser import find_model, recognise
from cospeech.speech.transcripts import NoTimes, read_words
from cospeech.speech.words import Word
from cospeech_client.wire import FPS

find_vosk_model = cache(find_model)  # so that a folder of files tries one download, not one each
_WRISTS = joints_named("Hand")
_LOWERED = 0.2  # metres from rest, within which a wrist has mostly come down
_LOWERING = FPS // 2  # the most frames that the model is given to lower its arms by itself
_STILL = 1.0  # degrees a second
_TAIL = 4 * FPS  # frames at the end that are searched for a voice; the first half sets the levels


@dataclass(frozen=True, eq=False)
class Speech:
    blocks: Sequence[np.ndarray]  # 16 kHz mono, a second each
    words: Sequence[Word]
    partner: Sequence[np.ndarray] = ()  # what the character hears, from the same start


def read_speech(
    audio: Path,
    words: Path | None = None,
    vosk_model: Path | None = None,
    recognition: bool = True,
    tier: str | None = None,
) -> Speech:
    """Without a file of words, they are recognised, unless `recognition` is off."""
    blocks = _read_blocks(audio)
    if words:
        return Speech(blocks, timed_words(words, blocks, tier))
    folder = find_vosk_model(vosk_model) if recognition else None
    return Speech(blocks, recognise(blocks, folder) if folder else [])


def with_partner(speech: Speech, audio: Path) -> Speech:
    """If the partner's recording is the longer, silence is added so that all of it is heard."""
    partner = _read_blocks(audio)
    missing = sum(map(len, partner)) - sum(map(len, speech.blocks))
    second = np.zeros(SAMPLE_RATE, np.float32)
    silence = [second[: missing - at] for at in range(0, missing, SAMPLE_RATE)]
    return replace(speech, blocks=[*speech.blocks, *silence], partner=partner)


def _read_blocks(audio: Path) -> list[np.ndarray]:
    if not (blocks := list(audio_blocks(audio))):
        raise UserError(f"{audio} is empty; give a file with sound in it")
    return blocks


def timed_words(path: Path, blocks: Sequence[np.ndarray], tier: str | None = None) -> list[Word]:
    """A transcript's words. A script with no times is aligned to the audio."""
    try:
        return read_words(path, sum(map(len, blocks)) / SAMPLE_RATE, tier)
    except NoTimes as script:
        from cospeech.speech.alignment import align

        with blaming(path):
            return align(script.text, np.concatenate(blocks))


def gesture(stream: GestureStream, speech: Speech, settle: bool = False) -> Motion:
    """Run a new stream to the end of the speech, or with `settle` until it is at rest too."""
    if settle and stream.draft.native:
        raise UserError("the model's own motion cannot settle; turn off native")
    stream.push_words(speech.words)
    for block in speech.partner:
        stream.hear(block)
    until = _quiet_from(speech) if settle else sys.maxsize
    stream.role.direction.quiet_from = until if settle else None
    parts = []
    for block in tqdm(speech.blocks, "Motion", leave=False, unit="s", disable=None, delay=1):
        stream.push_audio(block)
        parts.append(stream.pull(until))
    if not settle:
        stream.finish()
        return concatenate([*parts, stream.pull()])
    audio_end = whole_frames(stream.samples - 1) + 1
    spoken = concatenate([*parts, _pull_over_silence(stream, until)])
    lowering = _wind_down(stream, rest=spoken[:1])  # Every clip starts at rest.
    return concatenate([spoken, *lowering, _settle(stream, audio_end)])


def _quiet_from(speech: Speech) -> int:
    """The first frame where settling may begin. It uses any silence at the end of the audio."""
    end = whole_frames(sum(map(len, speech.blocks)) - 1) + 1
    last_word = max((word.end for word in speech.words), default=0)
    voices = (_voice_end(blocks) for blocks in (speech.blocks, speech.partner) if blocks)
    return max(1, end - SETTLE_FRAMES - _LOWERING, math.ceil(last_word * FPS), *voices)


def _voice_end(blocks: Sequence[np.ndarray]) -> int:
    """The frame after the last with a voice, if that is near the end of the audio; otherwise 0."""
    first = max(whole_frames(sum(map(len, blocks))) - _TAIL, 0)
    speaker, skipped = Partner(), first_sample(first)
    for block in blocks:
        speaker.add(block[skipped:])
        skipped = max(skipped - len(block), 0)
    voiced = np.flatnonzero(hear_partners([speaker], speaker.waiting_frames))
    return first + int(voiced[-1]) + 1 if len(voiced) else 0


def _wind_down(stream: GestureStream, rest: Motion) -> list[Motion]:
    """Frames of silence, until any gesture has ended and the arms have mostly come down."""
    frames: list[Motion] = []
    wrists_at_rest, lowered = rest.positions()[0, _WRISTS], False
    while stream.role.is_gesturing or not (lowered or len(frames) >= _LOWERING):
        frames.append(_pull_over_silence(stream, stream.frame + 1))
        away = frames[-1].positions()[0, _WRISTS] - wrists_at_rest
        lowered = np.linalg.norm(away, axis=-1).max() < _LOWERED
    return frames


def _settle(stream: GestureStream, audio_end: int) -> Motion:
    """The frames that bring the character to rest. They reach the end of the audio at least."""
    stream.settle()
    motion = _pull_over_silence(stream, max(stream.frame + SETTLE_FRAMES, audio_end))
    for _ in range(FPS):  # Gaze may need a moment more to bring the head round.
        if measures.speed(motion[-2:], [JOINT["head"]]).max() < _STILL:
            break
        motion = concatenate([motion, _pull_over_silence(stream, stream.frame + 1)])
    return motion


def _pull_over_silence(stream: GestureStream, until: int) -> Motion:
    parts = [stream.pull(until)]
    while stream.frame < until:
        stream.push_audio(np.zeros(SAMPLE_RATE, np.float32))
        parts.append(stream.pull(until))
    return concatenate(parts)
