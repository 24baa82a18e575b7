"""Write the starter's test set, in the layout that `cospeech evaluate` reads."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d
from tqdm import tqdm

from cospeech.audio.files import read_audio, write_wav
from cospeech.files import written_whole
from cospeech.speech.alignment import align
from cospeech.speech.features import SAMPLE_RATE, first_sample
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import WORD_SECONDS, Word
from cospeech_client.wire import FPS
from cospeech_training.corpus.voices import speak
from cospeech_training.data.accents import loudness, runs, speaking
from cospeech_training.evaluation import resynthesis
from cospeech_training.evaluation.trials import at_level, recordings

_TEXT = tomllib.loads(resources.files(__package__).joinpath("test_set.toml").read_text("utf-8"))
_LJ_SPEECH = [f"LJ001-{number:04}" for number in range(25, 33)]  # The earlier ones are trained on.
_PART_SECONDS = 15
_PARTS_OF_A_TAKE = {"beat2": 2, "beat": 3}  # so that BEAT's two speakers do not outweigh the rest
_FILE_LEVEL = -26  # dBFS, which leaves room to raise a word
_EMPHASISED_WORDS = 16  # of each voice that has a transcript
_BEFORE_WORD, _AFTER_WORD = 3.0, 1.3  # seconds of speech that are kept round an emphasised word
_DELIVERY_SECONDS = 12
# The factors on the pitch range and on the contrast between the syllables' levels.
_DELIVERIES = {"excited": (1.8, 1.5), "subdued": (0.5, 0.5), "monotone": (0.0, 0.0)}

Transcribed = tuple[np.ndarray, list[Word]]


def write_test_set(data: Path, folder: Path) -> None:
    """`data` is the starter's source folder. Synthetic speech that is already written is kept."""
    voices = _real_voices(data)
    for voice, parts in voices.items():
        for number, audio in enumerate(parts):
            write_wav(folder / "speech" / voice / f"{number}.wav", at_level(audio, _FILE_LEVEL))
    for voice in list(voices)[::2]:
        write_deliveries(voices[voice][0], folder, voice)
    if not (folder / "emphasis").exists():
        for voice, transcribed in _transcribed_voices(data):
            write_emphases(transcribed, folder, voice, _EMPHASISED_WORDS)
    for path in recordings(data / "sounds"):
        write_wav(folder / "sounds" / path.parent.name / f"{path.stem}.wav", read_audio(path))
    _write_passages(folder)
    for voice, text in tqdm(_TEXT["speech"].items(), "test voices"):
        write_spoken(voice, text.strip().splitlines(), data, folder / "speech" / f"tts-{voice}")
    for voice, lines in tqdm(_TEXT["lines"].items(), "test lines"):
        write_spoken(voice, lines, data, folder / "lines" / voice)


def _real_voices(data: Path) -> dict[str, list[np.ndarray]]:
    voices: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, count in _PARTS_OF_A_TAKE.items():
        for path in recordings(data / name):
            voices[f"beat-{path.stem.split('_')[1]}"] += cut_at_pauses(read_audio(path))[:count]
    voices["librispeech"] = [_joined(recordings(data / "speech/librispeech"))]
    voices["ljspeech"] = cut_at_pauses(_joined(_lj_speech(data)))
    for path in recordings(data / "voices"):
        voices[path.parent.name].append(read_audio(path))
    return voices


def _lj_speech(data: Path) -> list[Path]:
    return [data / "speech/ljspeech" / f"{name}.flac" for name in _LJ_SPEECH]


def _joined(paths: Sequence[Path]) -> np.ndarray:
    return np.concatenate([read_audio(path) for path in paths])


def cut_at_pauses(audio: np.ndarray) -> list[np.ndarray]:
    """Parts of about equal length, each cut at the quietest moment within 2 s of its due end."""
    levels = uniform_filter1d(loudness(audio), 5)
    count = max(round(len(levels) / (_PART_SECONDS * FPS)), 1)
    earliest = [number * len(levels) // count - 2 * FPS for number in range(1, count)]
    cuts = [frame + int(levels[frame : frame + 4 * FPS].argmin()) for frame in earliest]
    return np.split(audio, [first_sample(frame) for frame in cuts])


def _transcribed_voices(data: Path) -> Iterator[tuple[str, list[Transcribed]]]:
    if takes := recordings(data / "beat2"):
        yield "beat-scott", [(read_audio(p), read_words(p.with_suffix(".TextGrid"))) for p in takes]
    rows = (data / "speech/ljspeech/metadata.csv").read_text("utf-8").splitlines()
    texts = {row.split("|")[0]: row.split("|")[-1] for row in rows}
    for path in data.glob("speech/librispeech/*.trans.txt"):
        texts |= dict(row.split(" ", 1) for row in path.read_text("utf-8").splitlines())
    read_aloud = {
        "ljspeech": _lj_speech(data),
        "librispeech": recordings(data / "speech/librispeech"),
    }
    for voice, paths in read_aloud.items():
        audio = _joined(paths)
        yield voice, [(audio, align(" ".join(texts[path.stem] for path in paths), audio))]


def write_emphases(
    transcribed: Sequence[Transcribed], folder: Path, voice: str, count: int
) -> None:
    """Excerpts round evenly spaced words of 0.2 to 0.6 s, each plain and with that word raised."""
    candidates = [
        (audio, word)
        for audio, words in transcribed
        for word in words
        if len(word.text) > 3
        and 0.2 <= word.end - word.start <= 0.6
        and _BEFORE_WORD <= word.start <= len(audio) / SAMPLE_RATE - 0.6 - _AFTER_WORD
    ]
    picks = np.unique(np.linspace(0, len(candidates) - 1, count).astype(int))
    for number, (audio, word) in enumerate(candidates[pick] for pick in picks):
        first, end = word.start - _BEFORE_WORD, word.end + _AFTER_WORD
        plain = at_level(audio[int(first * SAMPLE_RATE) : int(end * SAMPLE_RATE)], _FILE_LEVEL)
        word = Word(word.text, word.start - first, word.end - first)
        pair = folder / "emphasis" / f"{voice}-{number}"
        write_wav(pair / "plain.wav", plain)
        write_wav(pair / "raised.wav", resynthesis.emphasised(plain, word))
        _write_words(pair / "word.tsv", [word])


def write_deliveries(audio: np.ndarray, folder: Path, voice: str) -> None:
    """The same speech at the same level: excited, subdued and in a monotone."""
    audio = at_level(audio[: _DELIVERY_SECONDS * SAMPLE_RATE], _FILE_LEVEL)
    for delivery, factors in _DELIVERIES.items():
        changed = resynthesis.with_contrast(audio, *factors)
        write_wav(folder / "delivery" / delivery / f"{voice}.wav", changed)


def write_spoken(voice: str, lines: Sequence[str], data: Path, folder: Path) -> None:
    """Each line with its silences trimmed to 0.1 s at most, beside its text."""
    for number, line in enumerate(lines):
        if not (path := folder / f"{number}.wav").exists():
            audio = speak(voice, line, data)
            first, *_, end = runs(speaking(loudness(audio))).ravel()
            with written_whole(path.with_suffix(".txt")) as scratch:
                scratch.write_text(line, "utf-8")
            write_wav(path, audio[first_sample(max(first - 3, 0)) : first_sample(end + 3)])


def _write_passages(folder: Path) -> None:
    """Gestures are chosen from the words alone, so these have times and no audio."""
    for gesture, phrases in _TEXT["phrases"].items():
        for number, phrase in enumerate(phrases):
            spliced = _passage(phrase, number, **_TEXT["passages"]["spliced"])
            _write_words(folder / "words" / gesture / f"{number}.tsv", spliced)
            sentence = f"{phrase[0].upper()}{phrase[1:]}{'?' if phrase == 'who knows' else '.'}"
            apart = _passage(sentence, number, **_TEXT["passages"]["sentences"])
            _write_words(folder / "sentences" / gesture / f"{number}.tsv", apart)


def _passage(phrase: str, number: int, openings: list[str], closings: list[str]) -> list[Word]:
    clauses = [openings[number % len(openings)], phrase, closings[number // 2 % len(closings)]]
    times = WORD_SECONDS * np.cumsum([0, *(len(clause.split()) + 0.5 for clause in clauses)])
    return [Word(clause, times[n], times[n + 1]) for n, clause in enumerate(clauses)]


def _write_words(path: Path, words: Sequence[Word]) -> None:
    with written_whole(path) as scratch:
        rows = (f"{word.start:.2f}\t{word.end:.2f}\t{word.text}\n" for word in words)
        scratch.write_text("".join(rows), "utf-8")
