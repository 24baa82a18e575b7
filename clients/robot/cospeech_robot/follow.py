"""Run the controller on the pose stream, by the clock."""

import threading
import time
from collections.abc import Iterator

from cospeech.pose.humanoid import HUMANOID
from cospeech_client import Subscriber
from cospeech_robot.controller import Controller

_POSES_A_STEP = 8  # so that a backlog cannot starve the robot of commands


def follow(
    controller: Controller, subscriber: Subscriber, stop: threading.Event
) -> Iterator[dict[str, float]]:
    """Yield named angles at the controller's rate. After `stop` is set, end once at rest."""
    ticks = _ticks(1 / controller.rate)
    while not stop.is_set():
        next(ticks)
        _offer_arrivals(controller, subscriber)
        yield controller.step()
    for angles in controller.steps_to_rest():
        next(ticks)
        yield angles


def _offer_arrivals(controller: Controller, subscriber: Subscriber) -> None:
    for _ in range(_POSES_A_STEP):
        try:
            pose = subscriber.receive(0)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            controller.reject(f"it cannot be read ({error!r})")
            continue
        if pose is None:
            return
        if subscriber.skeleton and subscriber.skeleton.joints == HUMANOID.joints:
            controller.offer(pose)
        else:
            controller.reject("its skeleton is not the humanoid")


def _ticks(period: float) -> Iterator[None]:
    """Lost time is not made up, since a burst of steps would break the speed limits."""
    # On Windows before Python 3.13, time.monotonic ticks only every 15.6 ms.
    due = time.perf_counter()
    while True:
        time.sleep(max(0, due - time.perf_counter()))
        due = max(due, time.perf_counter() - period / 10) + period
        yield
