"""Where the body's parts are, by rotation matrices that share no code with the layer."""

import numpy as np

from cospeech.pose.humanoid import HUMANOID, JOINT

FINGERS = ("Thumb", "Index", "Middle", "Ring", "Little")
UP, FORWARD = np.array([0, 1, 0]), np.array([0, 0, 1])
# The mannequin, as upright tubes with rounded ends. Each has a joint, then in metres from that
# joint its lowest and highest centre, its forward offset, and its radii across, up and forward.
_TUBES = [
    ("hips", 0.0, 0.1, 0.0, (0.165, 0.085, 0.095)),
    ("spine", 0.0, 0.14, 0.0, (0.152, 0.05, 0.094)),
    ("chest", 0.0, 0.15, 0.0, (0.17, 0.05, 0.105)),
    ("upperChest", 0.0, 0.075, 0.008, (0.19, 0.13, 0.117)),
    ("neck", -0.03, 0.07, 0.0, (0.05, 0.05, 0.05)),
    ("head", 0.022, 0.07, 0.026, (0.068, 0.062, 0.076)),
    ("head", 0.085, 0.125, 0.008, (0.085, 0.085, 0.093)),
    ("leftUpperLeg", -0.3, -0.02, 0.005, (0.078, 0.078, 0.078)),
    ("rightUpperLeg", -0.3, -0.02, 0.005, (0.078, 0.078, 0.078)),
]


def degrees_between(a, b):
    cosine = np.vecdot(a, b) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def steps(rotations):
    """(..., frames - 1, joints) degrees that each joint turns from one frame to the next."""
    cosine = np.abs(np.vecdot(rotations[..., 1:, :, :], rotations[..., :-1, :, :]))
    return 2 * np.degrees(np.arccos(cosine.clip(0, 1)))


def _matrices(quaternions):
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    return np.ascontiguousarray(np.moveaxis(np.array(rows), (0, 1), (-2, -1)))


class Body:
    """Every value has a first axis of frames."""

    def __init__(self, motion):
        self.axes, self.places = {}, {}
        for joint, name in enumerate(HUMANOID.joints):
            local, parent = _matrices(motion.rotations[:, joint]), HUMANOID.parents[joint]
            if parent < 0:
                self.axes[name], self.places[name] = local, motion.root
            else:
                parent = HUMANOID.joints[parent]
                self.axes[name] = self.axes[parent] @ local
                self.places[name] = self.on(parent, HUMANOID.offsets[joint])
        self.left, self.right = Hand(self, "left"), Hand(self, "right")

    def on(self, joint, offset):
        """The place of a point that is fixed to a joint."""
        return self.places[joint] + np.einsum("fij,j->fi", self.axes[joint], np.float32(offset))

    def bend(self, joint):
        """Degrees by which the joint's front faces downward."""
        return -np.degrees(np.arcsin(self.axes[joint][:, 1, 2]))

    def turn(self, joint):
        """Degrees by which its front faces the character's left."""
        return np.degrees(np.arctan2(self.axes[joint][:, 0, 2], self.axes[joint][:, 2, 2]))

    def depth(self):
        """Roughly how many metres the deepest joint or tip of a hand is inside the body."""
        points = np.concatenate([self.left.points(), self.right.points()], 1)
        deepest = np.full(len(points), -1.0)
        for joint, low, high, forward, radii in _TUBES:
            local = (points - self.on(joint, (0, 0, forward))[:, None]) @ self.axes[joint]
            local[..., 1] -= local[..., 1].clip(low, high)
            local /= np.float32(radii)
            nearest = np.sqrt(np.einsum("fpi,fpi->fp", local, local).min(1))
            deepest = np.maximum(deepest, (1 - nearest) * radii[2])
        return deepest


class Hand:
    def __init__(self, body, side):
        self.side, self._body = side, body
        self.sign = 1 if side == "left" else -1  # of X, on this hand's side
        self.shoulder, self.elbow, self.wrist = (
            body.places[side + joint] for joint in ("UpperArm", "LowerArm", "Hand")
        )
        self.palm = -body.axes[side + "Hand"][..., 1]
        self.along = self.sign * body.axes[side + "Hand"][..., 0]
        self.elbow_bend = degrees_between(self.elbow - self.shoulder, self.wrist - self.elbow)

    def tip(self, finger):
        last = f"{self.side}{finger}Distal"
        return self._body.on(last, 0.75 * HUMANOID.offsets[JOINT[last]])

    def knuckle(self, finger):
        return self._body.places[f"{self.side}{finger}Proximal"]

    def pointing(self, finger):
        return self.tip(finger) - self.knuckle(finger)

    def straight(self, finger):
        if finger == "Thumb":  # it stands clear of the palm
            return np.linalg.norm(self.tip(finger) - self.knuckle("Middle"), axis=-1) > 0.085
        return degrees_between(self.pointing(finger), self.along) < 40

    def fingers_out(self, frame):
        """The initials of the straight fingers, from the thumb on: "IM" is a count of two."""
        return "".join(finger[0] for finger in FINGERS if self.straight(finger)[frame])

    def points(self):
        joints = [self._body.places[f"{self.side}{finger}Distal"] for finger in FINGERS]
        ends = [part(finger) for finger in FINGERS for part in (self.tip, self.knuckle)]
        return np.stack([self.wrist, (self.wrist + self.elbow) / 2, *joints, *ends], 1)

    def salutes(self):
        """A straight arm raised in front, with a flat hand in line with it, palm down."""
        arm = self.wrist - self.shoulder
        raised = (degrees_between(arm, UP) < 88) & (degrees_between(arm, FORWARD) < 70)
        flat = self.straight("Middle") & (degrees_between(self.along, arm) < 40)
        return raised & flat & (self.elbow_bend < 45) & (self.palm[:, 1] < -0.3)

    def insults(self):
        """The middle finger alone, or two fingers up with the back of the hand to the listener."""
        index, middle, ring = (self.straight(finger) for finger in FINGERS[1:4])
        index_curl, ring_curl = (
            degrees_between(self.pointing(finger), self.along) for finger in ("Index", "Ring")
        )
        backwards = (self.along[:, 1] > 0.5) & (self.palm[:, 2] < -0.3)
        return middle & (ring_curl > 70) & ~ring & ((index_curl > 70) | (index & backwards))
