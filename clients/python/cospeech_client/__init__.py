"""Talk to a running cospeech engine."""

from cospeech_client.subscriber import Subscriber
from cospeech_client.wire import Pose, Skeleton

__all__ = ["Pose", "Skeleton", "Subscriber"]
