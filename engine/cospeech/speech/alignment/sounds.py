"""The sounds that a pronunciation is made of: the model's phones, and looser classes of them."""

from collections.abc import Sequence

import numpy as np

from cospeech.speech.alignment.acoustics import PHONES, PLAIN_STATES, STATES, phone_states

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
# The phones that each letter, or pair of letters, stands for in most languages.
LETTERS = {
    "a": "AA AE AH AY",
    "ae": "EH AE EY",
    "ai": "AY EH EY",
    "au": "AW OW AO",
    "b": "B V",
    "c": "K S CH TH",
    "ch": "CH SH K HH",
    "d": "D DH T",
    "e": "EH EY AH IH",
    "eau": "OW",
    "ei": "EY AY EH",
    "eo": "AH AO OW",
    "eu": "ER UH OY UW",
    "f": "F",
    "g": "G K JH",
    "h": "HH",
    "i": "IY IH Y",
    "j": "Y JH ZH HH",
    "k": "K G",
    "kh": "HH K",
    "l": "L",
    "m": "M",
    "n": "N NG",
    "ng": "NG N G",
    "o": "OW AO AA W",
    "ou": "UW OW AW",
    "p": "P B",
    "ph": "F P",
    "q": "K CH",
    "qu": "K W",
    "r": "R ER D HH",
    "s": "S Z SH",
    "sch": "SH S",
    "sh": "SH",
    "t": "T D",
    "th": "TH DH T",
    "u": "UW UH W",
    "v": "V F B",
    "w": "W V",
    "x": "S SH K",
    "y": "Y IY IH",
    "z": "Z S TH",
    "zh": "ZH JH CH",
}
_CLASSES = LETTERS | {"vowel": _VOWELS, "consonant": _CONSONANTS, "pause": "SIL +NSN+"}
_CLASS_NUMBERS = {name: number for number, name in enumerate(_CLASSES)}
SCORE_UNIT = 0.1  # Scores are kept for some seconds, so they are rounded to fit a byte.
_WORST = -12.0  # No single frame counts for more than this against a word.

# The columns of `score_sounds` are the model's states, three for each class, and then `PAUSE`.
PAUSE = STATES + 3 * len(_CLASSES)


def _shares() -> np.ndarray:
    """(classes, phones). A class scores its members' mean, so it gains nothing by being loose."""
    members = np.array([np.isin(PHONES, phones.split()) for phones in _CLASSES.values()])
    shares = members / members.sum(1, keepdims=True)
    # Spelling is an unsure guide, so a letter may also be any other sound of its kind.
    for number, letter in enumerate(LETTERS):
        kind = _CLASS_NUMBERS["vowel" if letter[0] in "aeiou" else "consonant"]
        shares[number] += 0.1 * (shares[kind] - shares[number])
    return shares.astype(np.float32)


_SHARES = _shares()


def score_sounds(state_scores: np.ndarray) -> np.ndarray:
    """(frames, states) -> (frames, PAUSE + 1), as bytes that count in `SCORE_UNIT`."""
    states = np.maximum(state_scores, _WORST)
    plain = states[:, :PLAIN_STATES].reshape(-1, len(PHONES), 3)
    classes = np.log(_SHARES @ np.exp(plain))
    # A rough guess says little about timing within a sound, so a state may pass for its neighbour.
    early, late = np.maximum(classes[..., :2], classes[..., 1:]).transpose(2, 0, 1)
    classes = np.stack([early, np.maximum(early, late), late], -1)
    pause = classes[:, _CLASS_NUMBERS["pause"], 1:2]
    scores = np.concatenate([states, classes.reshape(-1, 3 * len(_CLASSES)), pause], 1)
    return np.rint(scores.clip(_WORST, -_WORST) / SCORE_UNIT).astype(np.int8)


def is_speech(scores: np.ndarray) -> np.ndarray:
    """Which frames of `score_sounds` are unlike a pause."""
    return scores[:, PAUSE] <= -2.0 / SCORE_UNIT


def columns(sounds: Sequence[str], before: str, after: str) -> np.ndarray:
    """The columns that a word passes through, given the sounds on either side of it."""
    around = [sound if sound in PHONES else "SIL" for sound in (before, *sounds, after)]
    states = [
        STATES + 3 * _CLASS_NUMBERS[sound] + np.arange(3)
        if sound in _CLASSES
        else phone_states(sound, around[at], around[at + 2], at == 0, at == len(sounds) - 1)
        for at, sound in enumerate(sounds)
    ]
    return np.concatenate(states, dtype=np.intp)
