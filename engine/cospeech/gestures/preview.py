"""One gesture by itself, for pictures and videos."""

from cospeech.gestures.blending import blend
from cospeech.gestures.gesture import Gesture, Manner, Point
from cospeech.gestures.player import Order, Player
from cospeech.gestures.standing import standing
from cospeech.pose.motion import Motion

STROKE_FRAME = 30  # where a preview's stroke lands
_REST = 6  # frames at the end


def preview(gesture: Gesture, target: Point | None = None) -> Motion:
    """The gesture at its usual size over a quiet standing pose, from rest to rest."""
    player = Player()
    player.add(Order(gesture, 0, STROKE_FRAME, True, Manner(target=target)))
    player.advance(STROKE_FRAME)
    motion = standing(player.plays[0].end + _REST)
    blend(motion.rotations[None], motion.root[None], [(0, 0, player.plays)])
    return motion
