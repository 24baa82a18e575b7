"""An agent's frames, from when they are made until they are published."""

from collections import deque

from cospeech.perform.layer import VOICE
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS, Event, Pose


class Playout:
    """It also keeps what the status tells of the frames that have gone out."""

    def __init__(self) -> None:
        self.frame = 0  # the next to be published
        self.voice = False
        self.latency: float | None = None  # seconds
        self.late_frames = 0
        self.last_words: deque[str] = deque(maxlen=8)
        self._frames: deque[tuple[list[Event], Pose, bool]] = deque()

    def __len__(self) -> int:
        return len(self._frames)

    def add(self, motion: Motion) -> None:
        voices, faces = motion.channels[VOICE][:, 0].tolist(), motion.channels.get(FACE)
        for row, voice in enumerate(voices):
            frame = self.frame + len(self._frames)
            events = [event for event in motion.events if event.frame == frame]
            face = None if faces is None else faces[row]
            pose = Pose(frame, frame / FPS, motion.root[row], motion.rotations[row], face)
            self._frames.append((events, pose, voice))

    def drop_from(self, frame: int) -> None:
        while self.frame + len(self._frames) > frame:
            self._frames.pop()

    def pop(self, late: float, latency: float | None) -> tuple[list[Event], Pose]:
        """The next frame, and what happens at it. It is `late` seconds past its time."""
        events, pose, self.voice = self._frames.popleft()
        self.frame += 1
        self.late_frames += late > 1 / FPS
        self.latency = self.latency if latency is None else latency
        self.last_words.extend(event.text for event in events if event.type == "word")
        return events, pose
