import subprocess
import sys

from cospeech_client import Subscriber
from service.harness import PATIENCE, free_address, rotations


def poses_from_run(audio, bundle, last_frame):
    """The first frame that a subscriber gets from `cospeech run`, and the rotations from there."""
    address = free_address()
    command = [sys.executable, "-m", "cospeech", "run", "--source", audio, "--model", bundle]
    command += ["--no-recognition", "--publish", address]
    with Subscriber(address) as subscriber, subprocess.Popen(command) as process:
        poses = [subscriber.receive(PATIENCE)]
        while poses[-1].frame < last_frame:
            poses.append(subscriber.receive(PATIENCE))
    assert process.returncode == 0
    return poses[0].frame, rotations(poses)
