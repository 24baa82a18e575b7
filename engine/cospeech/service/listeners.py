"""Find the words of speech that came without them."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from cospeech.service.agent import Agent
from cospeech.service.alignment import Alignment
from cospeech.service.recognition import Recognition
from cospeech.service.sound_gate import SoundGate
from cospeech.service.unaligned import UnalignedScript
from cospeech.speech.features import whole_frames
from cospeech_client.wire import FPS

_ALIGN_AHEAD = 6.0  # seconds of audio beyond what the model has made
_STALE_SECONDS = 1.0  # after its frame, when audio is no longer worth recognising


class Listeners:
    """Passes agents' audio to the recogniser or the aligner, and their words to the timelines."""

    def __init__(self) -> None:
        self.recognition: Recognition | None = None
        self.alignment = Alignment()
        self._gates: WeakKeyDictionary[Agent, SoundGate] = WeakKeyDictionary()
        self._aligning: dict[int, tuple[Agent, UnalignedScript]] = {}  # by the script's key

    def give_audio(self, agent: Agent) -> None:
        for block in agent.blocks_to_recognise():
            if self.recognition:
                for samples, end in self._gates.setdefault(agent, SoundGate()).let_through(*block):
                    useful_until = agent.clock.due(whole_frames(end)) + _STALE_SECONDS
                    self.recognition.hear(agent.tape.key, samples, end, useful_until)
        scripts = agent.utterances.unaligned
        while scripts and (scripts[0].dropped or not scripts[0].passage.expects_words):
            scripts.popleft()
        for script in scripts:
            for piece in script.pieces(until=agent.stream.draft.end / FPS + _ALIGN_AHEAD):
                self._aligning[script.key] = agent, script
                self.alignment.feed(script.key, *piece)
            if not script.all_given:
                break

    def take_words(self, agents: Collection[Agent]) -> None:
        for key, word in self.recognition.words() if self.recognition else ():
            for agent in agents:
                if agent.tape.key == key:
                    agent.wake()
                    agent.stream.push_words([word])
        if not self._aligning:
            return
        for key, (agent, script) in list(self._aligning.items()):
            if script.dropped or agent.removed:
                self.alignment.forget(key)
                del self._aligning[key]
        for key, words, last in self.alignment.words():
            agent, script = self._aligning.pop(key) if last else self._aligning[key]
            agent.stream.timeline.add_words(words, script.passage)
            script.passage.expects_words = not last
