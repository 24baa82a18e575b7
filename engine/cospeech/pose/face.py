"""The face, as the 52 blend shapes of ARKit. Left and right are the character's own."""

FACE = "face"  # the channel of a motion that holds them: (frames, 52) float32, each 0 to 1
EYE_DEGREES = 30.0  # that an eye is turned when one of its `eyeLook` shapes is 1


def _both(*names: str) -> list[str]:
    return [name + side for name in names for side in ("Left", "Right")]


FACE_NAMES = (
    *_both("eyeBlink", "eyeLookDown", "eyeLookIn", "eyeLookOut", "eyeLookUp"),
    *_both("eyeSquint", "eyeWide", "browDown", "browOuterUp"),
    "browInnerUp",
    "cheekPuff",
    *_both("cheekSquint", "noseSneer", "jaw", "mouth"),
    "jawForward",
    "jawOpen",
    "mouthClose",
    "mouthFunnel",
    "mouthPucker",
    "mouthRollLower",
    "mouthRollUpper",
    "mouthShrugLower",
    "mouthShrugUpper",
    *_both("mouthSmile", "mouthFrown", "mouthDimple", "mouthStretch", "mouthPress"),
    *_both("mouthLowerDown", "mouthUpperUp"),
    "tongueOut",
)
SHAPE = {name: index for index, name in enumerate(FACE_NAMES)}
