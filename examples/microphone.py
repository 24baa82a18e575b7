"""Speak, and read the poses in your own program. Ctrl-C stops.

python examples/microphone.py
"""

import math
from contextlib import suppress

import cospeech

engine = cospeech.Engine(cospeech.load_config(), source="mic")
with suppress(KeyboardInterrupt), engine, engine.subscriber() as poses:
    for pose in poses:
        assert poses.skeleton
        elbow = pose.rotations[poses.skeleton.joints.index("rightLowerArm")]
        degrees = math.degrees(2 * math.acos(min(abs(elbow[3]), 1)))
        print(f"{pose.time:7.2f} s  right elbow {degrees:5.1f} degrees", flush=True)
