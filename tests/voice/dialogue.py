"""The conversation that both frameworks hold, and the parts of it that need neither.

The bots run in an environment of their own, so this imports nothing of the engine's. All times are
on `time.perf_counter()`, which processes share.
"""

import asyncio
import faulthandler
import ipaddress
import logging
import pickle
import re
import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

VOICE_RATE = 22050  # espeak-ng's, so that each framework has to resample it for the ear
EAR_RATE = 24000
USER_RATE = 16000
MICROPHONE_CHUNK = 0.05  # seconds
REPLIES = [
    "Good morning to you, [wave] friend. The lifts are over on your [left] left.",
    "The hall upstairs is really [big] enormous. It has paintings, statues, maps and coins from "
    "every land, and people [clap] applaud.",
    "Of course, that is your [thumbs up] choice. Have a pleasant visit. [bow]",
]
GREETING = (
    "Good morning, [wave] friend. The hall upstairs has paintings, statues, maps and coins from "
    "every land, and it is really [big] enormous."
)
BARGE_IN_AFTER = 3.2  # seconds of the second reply
# The user's turns, as seconds of the demo's speech. The first has a pause in which to nod.
PHRASES = [[(1.6, 4.8), (7.55, 8.65)], [(10.5, 11.7)], [(11.9, 13.35)]]
PAUSE = 0.8
THINKING = 0.7  # seconds before the LLM's first token


def words_of(text):
    return re.findall(r"[a-z]+", re.sub(r"\[.*?\]", "", text).lower())


def is_voice(pcm):
    """For the voice detectors. The frameworks' own fall behind on a busy machine."""
    return bool(np.frombuffer(pcm, np.int16).any())


@dataclass
class Record:
    """What the user of one bot said, heard and read."""

    delay: float = 0.0  # from the transport to the ear
    sound: list = field(default_factory=list)  # the time and the samples of each piece
    phrases: list = field(default_factory=list)  # when each of the user's began and ended
    asked: list = field(default_factory=list)  # when the LLM was
    spoken: list = field(default_factory=list)  # each text that the TTS was given
    read: list = field(default_factory=list)  # each text that was sent to the user
    warnings: list = field(default_factory=list)


class Voice:
    """It strings recorded words together, so it knows exactly when each is said."""

    def __init__(self, sounds, record):
        self._sounds, self._record = sounds, record

    def say(self, text):
        """The int16 bytes, and each word with its start and end."""
        self._record.spoken.append(text)
        parts, timed, at = [], [], 0
        for word in text.split():
            for sound in (self._sounds[name] for name in words_of(word)):
                timed.append((word, at / VOICE_RATE, (at + len(sound)) / VOICE_RATE))
                pause = 0.02 if word[-1].isalnum() else 0.15
                parts += [sound, np.zeros(round(pause * VOICE_RATE), np.int16)]
                at += len(sound) + len(parts[-1])
        return b"".join(part.tobytes() for part in parts), timed

    async def stream(self, text, silence=0):
        """As a speech-to-speech model does: a tenth of a second at a time, just fast enough."""
        pcm, _ = self.say(re.sub(r"\[.*?\]", "", text))
        pcm += bytes(2 * VOICE_RATE * silence)
        step, start = VOICE_RATE // 10 * 2, time.perf_counter()
        for count, at in enumerate(range(0, len(pcm), step)):
            await asyncio.sleep(start + 0.08 * count - time.perf_counter())
            yield pcm[at : at + step]


class Scene:
    """A user with a microphone and an ear, and the texts for the stand-ins to give."""

    def __init__(self, sounds, delay=0.0):
        self.record = Record(delay)
        self.voice = Voice(sounds, self.record)
        self.replies = list(REPLIES)
        self.transcripts = []  # what the STT has yet to report
        self.user_is_speaking = False
        self._speech, self._unsaid = sounds["user"], np.zeros(0, np.int16)
        self._sound_began = self._sound_ended = 0.0
        _record.set(self.record)

    async def microphone(self):
        """In real time."""
        size, due = round(USER_RATE * MICROPHONE_CHUNK), time.perf_counter()
        while True:
            due = max(due + MICROPHONE_CHUNK, time.perf_counter() - 0.2)
            await asyncio.sleep(due - time.perf_counter())
            samples, self._unsaid = self._unsaid[:size], self._unsaid[size:]
            yield samples.tobytes().ljust(2 * size, b"\0")

    def played(self, at, pcm):
        samples = np.frombuffer(pcm, np.int16)
        self.record.sound.append((at + self.record.delay, samples))
        if samples.max() > 300:
            self._sound_began = self._sound_began or at
            self._sound_ended = at

    def drop_unplayed(self):
        now, sound = time.perf_counter(), self.record.sound
        sound[:] = [(at, samples) for at, samples in sound if at - self.record.delay < now]

    async def think(self):
        self.record.asked.append(time.perf_counter())
        await asyncio.sleep(THINKING)
        return self.replies.pop(0)

    async def tokens(self):
        """Three characters at a time, which splits every tag."""
        reply = await self.think()
        for at in range(0, len(reply), 3):
            await asyncio.sleep(0.004)
            yield reply[at : at + 3]

    async def speak(self, phrases, transcript="Tell me more."):
        self.user_is_speaking = True
        for number, (start, end) in enumerate(phrases):
            await asyncio.sleep(PAUSE if number else 0)
            self._unsaid = self._speech[round(start * USER_RATE) : round(end * USER_RATE)]
            began = time.perf_counter()
            while len(self._unsaid):
                await asyncio.sleep(0.05)
            self.record.phrases.append((began, time.perf_counter()))
        self.user_is_speaking, self._sound_began = False, 0.0
        self.transcripts += [transcript] if transcript else []

    async def listen(self, seconds=None):
        """For this long into the agent's speech, or to its end."""
        deadline = time.perf_counter() + 15
        while not self._sound_began:
            assert time.perf_counter() < deadline, f"no reply came after {self.record.spoken}"
            await asyncio.sleep(0.05)
        if seconds:
            await asyncio.sleep(self._sound_began + seconds - time.perf_counter())
        while not seconds and time.perf_counter() < self._sound_ended + 1.5:
            await asyncio.sleep(0.05)

    async def three_turns(self):
        await asyncio.sleep(1.5)
        for phrases, seconds in zip(PHRASES, [None, BARGE_IN_AFTER, None], strict=True):
            await self.speak(phrases)
            await self.listen(seconds)


_record = ContextVar("record")


class _Warnings(logging.Handler):
    def emit(self, entry):
        _record.get().warnings.append(self.format(entry))


def _refuse_other_hosts(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not (re.fullmatch(r"[\d.:]+", str(host)) and ipaddress.ip_address(host).is_loopback):
        print(f"OUTSIDE HOST {host}", flush=True)
        raise OSError(f"a test may not reach {host}")


def stay_on_this_machine():
    """Call it before importing a framework."""
    sys.addaudithook(_refuse_other_hosts)


def main(converse):
    """Hold all the conversations at once. `converse` takes a kind, the sounds and the settings."""
    folder = Path(sys.argv[1])
    sounds, plans = pickle.loads((folder / "plans").read_bytes())
    logging.getLogger("cospeech_client").addHandler(_Warnings())

    async def hold_all():
        faulthandler.dump_traceback_later(60, exit=True)  # A framework can swallow a cancellation.
        scenes = asyncio.gather(*(converse(kind, sounds, plan) for kind, plan in plans.items()))
        return [vars(scene.record) for scene in await scenes]

    records = dict(zip(plans, asyncio.run(hold_all()), strict=True))
    (folder / "records").write_bytes(pickle.dumps(records))
