"""The layer that plays the library's gestures over the model's motion."""

from collections.abc import Sequence

from cospeech.gestures import Library
from cospeech.gestures.blending import blend
from cospeech.gestures.player import Order, Player, draw_manner
from cospeech.perform.layer import Context, Direction, Frames
from cospeech_client.wire import Event


class GestureLayer:
    """It runs after gaze, so that hands meet the real head and point from the real shoulder.

    A cue for a name that the library lacks is ignored; whoever takes the request reports that.
    """

    def __init__(self, library: Library) -> None:
        self.library = library

    def new_state(self) -> Player:
        return Player()

    def apply(self, frames: Frames, context: Context, states: Sequence[Player]) -> None:
        playing = []
        for agent, (direction, player) in enumerate(zip(context.directions, states, strict=True)):
            if not (direction.cues or player.waiting or player.plays):
                continue
            first = int(context.first_frame[agent])
            end = first + frames.rotations.shape[1]
            self._direct(player, direction, first)
            player.advance(end)
            playing.append((agent, first, player.plays))
            frames.events += [
                (agent, Event("gesture", play.stroke, text=play.name))
                for play in player.plays
                if play.lands and first <= play.stroke < end
            ]
            player.forget(end)
        if playing:
            blend(frames.rotations, frames.root, playing)

    def _direct(self, player: Player, direction: Direction, first: int) -> None:
        if direction.interrupted:
            player.interrupt(first)
        for cue in direction.cues:
            start = max(cue.start, first, 1)  # Frame 0 stays the rest pose, so that clips chain.
            if cue.name in self.library and player.has_room(start):
                manner = draw_manner(
                    direction.seed, cue.name, cue.stroke, direction.style, direction.intensity
                )._replace(
                    target=cue.target, listener=direction.look, seated=direction.posture == "seated"
                )
                player.add(Order(self.library[cue.name], start, cue.stroke, cue.asked, manner))
