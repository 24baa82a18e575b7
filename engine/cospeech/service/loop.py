"""One turn of the engine's loop: requests in, frames made, poses out."""

from collections import deque
from contextlib import suppress

from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.crew import Crew
from cospeech.service.stage import Stage
from cospeech.service.transports import Incoming, Transport

LONGEST_WAIT = 0.1  # seconds
# A turn at the requests is bounded, so that a flood of them cannot stop the poses. It may be as
# long as the last step was, since a crowd's live audio comes in thousands of requests a second.
_REQUEST_SECONDS = 0.005
# Each turn looks at every agent. So with a crowd, requests and poses wait to be handled together.
_CROWD, _SHORTEST_TURN = 16, 0.004  # agents; seconds


class Loop:
    """It reads the time only from the stage's clock, so tests can run it on a simulated one."""

    def __init__(
        self, stage: Stage, transport: Transport, max_message_mb: int, crew: Crew | None = None
    ) -> None:
        self._crew, self._step_seconds = crew, 0.0
        # The microphone's audio, with its time of arrival. Any thread may add to it.
        self.captured: deque[tuple[messages.Audio, float]] = deque(maxlen=1000)
        self._stage, self._transport, self._max_mb = stage, transport, max_message_mb

    def turn(self, longest_wait: float = LONGEST_WAIT) -> None:
        stage, clock = self._stage, self._stage.clock
        self._transport.wait(min(max(stage.wake_at - clock(), 0), longest_wait))
        woke = clock()
        self._publish()
        self._receive()
        started = clock()
        stage.work()
        self._step_seconds = clock() - started
        self._publish()
        now = clock()
        stage.load.worked(now - woke)
        stage.load.update(len(stage.agents), now)
        if len(stage.agents) > _CROWD and now < woke + _SHORTEST_TURN:
            self._transport.rest(woke + _SHORTEST_TURN - now)

    def _publish(self) -> None:
        for message in self._stage.publish():
            self._transport.publish(message)

    def _receive(self) -> None:
        stage, transport = self._stage, self._transport
        for topic in transport.subscriptions():
            for message in stage.skeletons(topic):
                transport.publish(message)
        while self.captured:
            with suppress(UserError):  # The agent is saying an utterance.
                stage.handle(*self.captured.popleft())
        if self._crew:
            self._crew.tend()
        deadline = stage.clock() + max(_REQUEST_SECONDS, self._step_seconds)
        for incoming in transport.requests():
            self._answer(incoming)
            if stage.clock() > deadline:
                break

    def _answer(self, incoming: Incoming) -> None:
        try:
            request = messages.parse(incoming.payload, self._max_mb)
            if not (self._crew and self._crew.takes(request, incoming)):
                incoming.reply({"ok": True, **self._stage.handle(request, self._stage.clock())})
        except UserError as error:
            incoming.reply(messages.refusal(error))
