"""How the face's ARKit values move an avatar that may have other shapes, or only bones.

The rules are plain data, so that the stream can carry them and no client needs its own copy.
A control is a value from 0 to 1: an ARKit value, or the result of a formula.
"""

from functools import cache
from typing import TypedDict

import msgpack
import numpy as np

from cospeech.pose.face import EYE_DEGREES, FACE_NAMES, SHAPE

Formula = dict[str, float]  # a weight for each earlier control; their sum is clipped to 0 to 1
Turns = dict[str, tuple[float, float]]  # degrees to the left and down, when a control is 1


class Way(TypedDict):
    """One way to show a part of the face."""

    needs: list[str]  # the controls that the avatar must have shapes for, and its bones
    shapes: list[str]  # the controls that then move their shapes
    bones: dict[str, Turns]  # of "jaw", "leftEye" and "rightEye"


class FaceRules(TypedDict):
    ignored: str  # a regular expression, cut from a lower-case name before names are compared
    spellings: dict[str, list[str]]  # the names that a control's shape has, besides its own
    formulas: list[tuple[str, Formula]]  # in order; the control "one" is always 1
    parts: list[list[Way]]  # each part is shown in only the first way that the avatar allows


_FIRST_WORDS = "eye|brow|cheek|nose|jaw|mouth|tongue|viseme|fcl"
_IGNORED = "|".join(
    [
        rf"^(?!{_FIRST_WORDS}|left|right|[lr][\W_]).*?[\W_](?={_FIRST_WORDS})",  # AK_25_JawOpen
        r"^(.*[.:|](?![lr]$|left$|right$))?(vrc|aa_vi_\d+(?=_))",  # blendShape1.vrc_v_aa
        r"^.*[.:|](?![lr]$|left$|right$)",  # blendShape1.aa, but not eyeBlink.L
        r"(?<=l)eft$|(?<=r)ight$",
        r"[\W_]",
    ]
)

# Each vowel's name in VRM 1, with those in Oculus's visemes, in VRM 0 and in MMD.
_VOWELS = {
    "aa": ("aa", "A", "あ"),
    "ih": ("I", "I", "い"),
    "ou": ("U", "U", "う"),
    "ee": ("E", "E", "え"),
    "oh": ("O", "O", "お"),
}
_CONSONANTS = ("PP", "FF", "CH", "SS")
# For each viseme, the ARKit shapes that tell it, and the later visemes that also use those.
# Oculus's other visemes differ mostly in the tongue, so they come out as mixes of these.
_ROUNDING, _OPENING = ("mouthFunnel", "mouthPucker"), ("jawOpen", "mouthStretch")
_TOLD_APART: dict[str, tuple[tuple[str, ...], list[str]]] = {
    "PP": (("mouthRollUpper",), []),
    "FF": (("mouthRollLower",), []),
    "U": (_ROUNDING, ["O"]),
    "CH": (_ROUNDING, ["O"]),
    "O": (_ROUNDING, []),
    "SS": ((*_OPENING, "mouthLowerDown"), ["I", "aa"]),
    "I": (_OPENING, ["E"]),
    "E": (_OPENING, ["aa"]),
    "aa": (("jawOpen",), []),
}
_JAW_DEGREES = 20.0
_VROID_EYE_DEGREES = 10.0  # Its eyes are flat, and leave their sockets if they turn further.


@cache
def face_rules() -> FaceRules:
    return {
        "ignored": _IGNORED,
        "spellings": _spellings(),
        "formulas": [*_mouth_formulas().items(), *_other_formulas().items()],
        "parts": _parts(),
    }


def packed_face_rules() -> bytes:
    """For the skeleton message, which goes out too often to pack them each time."""
    return msgpack.packb(face_rules(), use_single_float=True)


def _spellings() -> dict[str, list[str]]:
    spellings = {f"viseme_{name}": [f"v_{name}", name] for name in _CONSONANTS}
    for vowel, (viseme, letter, kana) in _VOWELS.items():
        visemes = [f"viseme_{viseme}", f"viseme_{vowel}", f"v_{viseme}", f"v_{vowel}"]
        spellings[f"viseme_{viseme}"] = [*visemes[1:], vowel, letter]
        spellings[vowel] = [letter, f"Fcl_MTH_{letter}", kana, *visemes]
    for side in ("Left", "Right"):
        spellings[f"eyeBlink{side}"] = [f"blink{side}", f"Fcl_EYE_Close_{side}"]
    return spellings | {
        "mouthOpen": ["aa", *spellings["aa"]],
        "blink": ["eyeBlink", "eyesClosed", "Fcl_EYE_Close", "まばたき"],
        "mouthSmile": ["Fcl_MTH_Fun"],
        "mouthFrown": ["Fcl_MTH_Angry"],
        "happy": ["joy"],
        "sad": ["sorrow"],
    }


def _parts() -> list[list[Way]]:
    def named(*starts: str) -> list[str]:
        return [name for name in FACE_NAMES if name.startswith(starts)]

    def way(needs: list[str], shapes: list[str], **bones: Turns) -> Way:
        return {"needs": [*needs, *bones], "shapes": shapes, "bones": bones}

    smiles = named("mouthSmile", "mouthFrown")
    mouth = [name for name in named("jaw", "mouth", "tongue") if name not in smiles]
    lips = [name for name in mouth if name != "mouthClose"]
    visemes = [f"viseme_{name}" for name in _TOLD_APART]
    vroid_brows = ["Fcl_BRW_Surprised", "Fcl_BRW_Angry", "Fcl_BRW_Sorrow"]
    return [
        [  # The mouth comes first.
            way(["jawOpen", "mouthFunnel", "mouthPucker"], mouth),
            way(visemes, visemes),
            way(list(_VOWELS), list(_VOWELS)),
            way(["jawOpen"], mouth),
            way(["mouthOpen"], ["mouthOpen"]),
            way([], lips, jaw={"jawOpen": (0, _JAW_DEGREES), "mouthClose": (0, -_JAW_DEGREES)}),
        ],
        [way(named("eyeBlink"), named("eyeBlink")), way(["blink"], ["blink"])],
        [
            way(["eyeLookInLeft", "eyeLookOutLeft"], named("eyeLook")),
            way(vroid_brows[:1], [], **eye_turns(_VROID_EYE_DEGREES)),
            way([], [], **eye_turns(EYE_DEGREES)),
            way(["lookLeft", "lookRight"], ["lookLeft", "lookRight", "lookUp", "lookDown"]),
        ],
        [
            way(["mouthSmileLeft"], smiles),
            way(["mouthSmile"], ["mouthSmile", "mouthFrown"]),
            way(["happy"], ["happy", "sad"]),
        ],
        [way(["browInnerUp"], named("brow")), way(vroid_brows[:1], vroid_brows)],
        [way([], named("eyeSquint", "eyeWide", "cheek", "nose"))],
    ]


def eye_turns(degrees: float) -> dict[str, Turns]:
    """For each eye's bone, when its `eyeLook` shapes turn it by this much."""
    return {
        f"{side.lower()}Eye": {
            f"eyeLookOut{side}": (outwards, 0),
            f"eyeLookIn{side}": (-outwards, 0),
            f"eyeLookDown{side}": (0, degrees),
            f"eyeLookUp{side}": (0, -degrees),
        }
        for side, outwards in (("Left", degrees), ("Right", -degrees))
    }


def _mouth_formulas() -> dict[str, Formula]:
    """Take the mouth apart into visemes, in the order of `_TOLD_APART`.

    Each is fitted by least squares, beside its rivals, to what the earlier ones have left.
    """
    from cospeech.face.lips_shapes import VISEME_SHAPES, VISEMES  # Only a face needs it.

    shapes = dict(zip(VISEMES, VISEME_SHAPES.astype(float), strict=True))
    formulas: dict[str, Formula] = {}
    for at, (viseme, (marks, rivals)) in enumerate(_TOLD_APART.items()):
        telling = [name.startswith(marks) for name in FACE_NAMES]
        fit = np.linalg.pinv([shapes[each] * telling for each in (viseme, *rivals)])[:, 0]
        weights = dict(zip(FACE_NAMES, fit, strict=True))
        weights |= {f"viseme_{each}": -fit @ shapes[each] for each in list(_TOLD_APART)[:at]}
        rounded = {name: round(float(weight), 3) for name, weight in weights.items()}
        formulas[f"viseme_{viseme}"] = {name: w for name, w in rounded.items() if w}
    return formulas | {
        "aa": {"viseme_aa": 1},
        "ih": {"viseme_I": 1, "viseme_SS": 0.5, "viseme_CH": 0.25, "viseme_FF": 0.1},
        "ou": {"viseme_U": 1, "viseme_CH": 0.5},
        "ee": {"viseme_E": 1},
        "oh": {"viseme_O": 1},
        "mouthOpen": {
            name: sign / shapes["aa"][SHAPE["jawOpen"]].item()
            for name, sign in (("jawOpen", 1), ("mouthClose", -1))
        },
    }


def _other_formulas() -> dict[str, Formula]:
    def mean(name: str, weight: float = 1) -> Formula:
        return {name + side: weight / 2 for side in ("Left", "Right")}

    leftwards = {"eyeLookOutLeft": 0.5, "eyeLookInRight": 0.5}
    leftwards |= {"eyeLookInLeft": -0.5, "eyeLookOutRight": -0.5}
    return {
        # VRM adds its three blinks up. Some avatars have only `blink`, so it does all that it can.
        "blinkLeft": {"eyeBlinkLeft": 1, "eyeBlinkRight": -1},
        "blinkRight": {"eyeBlinkRight": 1, "eyeBlinkLeft": -1},
        "blink": {"eyeBlinkLeft": 1, "blinkLeft": -1},
        "lookLeft": leftwards,
        "lookRight": {name: -weight for name, weight in leftwards.items()},
        "lookUp": mean("eyeLookUp") | mean("eyeLookDown", -1),
        "lookDown": mean("eyeLookDown") | mean("eyeLookUp", -1),
        "mouthSmile": mean("mouthSmile"),
        "mouthFrown": mean("mouthFrown"),
        # VRM's emotions take over the whole face and may block the lips, so slight ones stay at 0.
        "happy": {"mouthSmile": 1.5, "one": -0.45},
        "sad": {"mouthFrown": 2, "one": -0.6},
        "Fcl_BRW_Surprised": mean("browOuterUp"),
        "Fcl_BRW_Angry": mean("browDown"),
        "Fcl_BRW_Sorrow": {"browInnerUp": 1} | mean("browOuterUp", -1),
    }
