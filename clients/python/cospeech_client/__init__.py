"""Talk to a running cospeech engine."""

from cospeech_client.asynchronous import AsyncClient, AsyncSubscriber, AsyncUtterance
from cospeech_client.client import Client, Cue, Refused, Utterance
from cospeech_client.prompt import gesture_prompt
from cospeech_client.subscriber import Subscriber
from cospeech_client.tags import TAG, TagStripper, strip_tags
from cospeech_client.wire import Event, Pose, Skeleton

__all__ = [
    "TAG",
    "AsyncClient",
    "AsyncSubscriber",
    "AsyncUtterance",
    "Client",
    "Cue",
    "Event",
    "Pose",
    "Refused",
    "Skeleton",
    "Subscriber",
    "TagStripper",
    "Utterance",
    "gesture_prompt",
    "strip_tags",
]
