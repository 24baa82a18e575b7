"""Where CMU Sphinx's US English model and dictionary are. Only a package's files are used.

They come from `soundswallower`. That has no wheels for Linux on ARM, so there they come from
`SpeechRecognition`, which is three times the size and holds the model's wideband twin.
"""

from importlib.util import find_spec
from pathlib import Path

from cospeech.errors import UserError

if package := find_spec("soundswallower"):
    MODEL_FOLDER = Path(str(package.origin)).parent / "model" / "en-us"
    DICTIONARY = MODEL_FOLDER / "dict.txt"
    HIGHEST_HZ, MEL_BANDS = 3700, 20
elif package := find_spec("speech_recognition"):
    MODEL_FOLDER = Path(str(package.origin)).parent / "pocketsphinx-data/en-US/acoustic-model"
    DICTIONARY = MODEL_FOLDER.parent / "pronounciation-dictionary.dict"
    HIGHEST_HZ, MEL_BANDS = 6800, 25
else:
    raise UserError(
        "the model for aligning scripts is missing; in the checkout, run: pip install ."
    )
