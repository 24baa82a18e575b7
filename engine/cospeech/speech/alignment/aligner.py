"""Follow a script through audio as it arrives, and give each word its times."""

from collections.abc import Sequence

import numpy as np

from cospeech.speech.alignment.acoustics import FRAME_RATE, Scorer
from cospeech.speech.alignment.script import Script, ScriptWord
from cospeech.speech.alignment.search import Match, find_words
from cospeech.speech.alignment.sounds import PAUSE, is_speech, score_sounds
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word

_BLOCK = 4 * SAMPLE_RATE  # the most samples that one search takes in

# These are in frames.
_STEP = 4  # the least new audio that is worth a search
_LONGEST_PAUSE = 15  # The search sees only this much of a pause, so that waiting costs nothing.
_REVISED = 40  # Words that were given stay in the search this long, so that a slip can be undone.
_LOST = 150  # After this much speech that fits no word, the search looks far ahead in the script.
_LONGEST_SEARCH = 750
_STRAY = 25  # This much speech between two words of the script breaks their run.

# These are in words.
_NEAR = 10  # how far the search looks beyond what the audio could hold
_FAR = 300  # how far it looks when it is lost
_LONGEST_SLIP = 7  # More than this with no speech for them are a passage that was left out.

_CONVINCING_SOUNDS = 14  # After a break, a run of words is believed once it has this many.
_LEAD_TO_MOVE_ON = 100.0  # See `Match.lead`.
# These two depend on whether the script is English, since rough pronunciations are often wrong.
_LEAD_TO_GIVE = {True: 20.0, False: 40.0}
_STRAY_MARGIN = {True: 2.6, False: 4.0}  # how much worse than the voice's words a gap scores


class Aligner:
    """One utterance. Its memory does not grow with the audio.

    Each search starts at a word that was placed a moment ago and runs to the end of the audio. A
    word is given once it has been said, no rival path is close, and `patience` seconds have passed.
    A few words that cannot be heard are placed between their neighbours. A longer passage that
    was not spoken is left out, with its tags.
    """

    def __init__(self, patience: float = 0.0) -> None:
        self._patience = round(patience * FRAME_RATE)
        self._scorer = Scorer()
        self._script = Script()  # from the word at which the search starts
        self._given = 0  # how many of those words have been given
        self._given_until = 0.0  # seconds
        self._scores = np.zeros((0, PAUSE + 1), np.int8)  # from where the search starts
        self._times = np.zeros(0)  # of those frames, in seconds
        self._waiting: list[np.ndarray] = []  # samples that have not been scored
        self._samples = self._searched_samples = self._frames = self._quiet_frames = 0
        self._heard_words = self._speech_frames = 0
        # The total score and frames of the words heard. They start as a second of a poor fit.
        self._heard_score, self._heard_frames = -3.2 * FRAME_RATE, FRAME_RATE

    def add_text(self, text: str) -> None:
        """More of the script. A piece must end at the end of a word."""
        self._script.add(text)

    def push(self, samples: np.ndarray, last: bool = False) -> list[Word]:
        """Take 16 kHz mono samples, and return the words that have become certain."""
        words = []
        for at in range(0, max(len(samples), 1), _BLOCK):
            self._waiting.append(np.array(samples[at : at + _BLOCK], np.float32))
            self._samples += len(self._waiting[-1])
            finished = last and at + _BLOCK >= len(samples)
            # A long search is repeated less often, which bounds the work per second of audio.
            step = max(_STEP, len(self._scores) // 16) * SAMPLE_RATE // FRAME_RATE
            if finished or self._samples - self._searched_samples >= step:
                self._score(finished)
                words += self._search(finished)
        return words

    @property
    def _fit(self) -> float:
        """The mean score of a frame in the words heard: about -0.5 for clear English."""
        return self._heard_score / self._heard_frames

    def _score(self, finished: bool) -> None:
        scores = score_sounds(self._scorer.score(np.concatenate(self._waiting), finished))
        self._waiting, self._searched_samples = [], self._samples
        kept = []
        for frame, speech in enumerate(is_speech(scores)):
            self._speech_frames += int(speech)
            self._quiet_frames = 0 if speech else self._quiet_frames + 1
            if self._quiet_frames <= _LONGEST_PAUSE:
                kept.append(frame)
        self._scores = np.concatenate([self._scores, scores[kept]])
        self._times = np.concatenate([self._times, (self._frames + np.array(kept)) / FRAME_RATE])
        self._frames += len(scores)

    def _search(self, finished: bool) -> list[Word]:
        if finished:
            self._script.end()
        speech = is_speech(self._scores)
        unplaced = np.count_nonzero(speech & (self._times >= self._given_until))
        for reach in (_NEAR, _FAR):
            count = self._given + int(unplaced) // 4 + reach
            words = self._script.peek(count)
            matches = self._match(words, finished) if words and len(speech) else []
            matches = _believable(matches, words, speech, finished)
            lost = np.count_nonzero(speech[matches[-1].end if matches else 0 :]) > _LOST
            if not lost or len(words) < count:
                break

        heard_until = (self._frames - self._patience + 0.5) / FRAME_RATE
        result: list[Word] = []
        restart = None
        for match in matches:
            start, end = self._times[match.start], self._times[match.end - 1] + 1 / FRAME_RATE
            if match.index >= self._given:
                sure = match.lead >= _LEAD_TO_GIVE[words[match.index].english]
                if not finished and (end > heard_until or not sure):
                    break
                if match.index == self._given and words[match.index].has_many_readings:
                    stray = speech & (self._times >= self._given_until) & (self._times < start)
                    if _STRAY // 2 <= np.count_nonzero(stray) < _LOST:
                        start = self._times[stray][0]
                result += self._guess(words[self._given : match.index], start)
                result += self._place(words[match.index], start, end)
                self._given = match.index + 1
                self._heard_words += 1
                self._heard_score += match.score
                self._heard_frames += match.end - match.start
            old = match.start <= len(speech) - self._patience - _REVISED
            if old and match.lead > _LEAD_TO_MOVE_ON:
                restart = match
        if finished:
            return result + self._finish()
        if restart:
            self._move_on(restart.index, restart.start)
        if len(self._scores) > _LONGEST_SEARCH:
            self._move_on(self._given, len(self._scores) - _LONGEST_SEARCH * 2 // 3)
        return result

    def _match(self, words: list[ScriptWord], finished: bool) -> list[Match]:
        return self._find(words, finished)[0]

    def _find(self, words: list[ScriptWord], finished: bool) -> tuple[list[Match], float]:
        stray_cost = _STRAY_MARGIN[words[0].english] - self._fit
        return find_words(words, self._scores, stray_cost, finished)

    def _move_on(self, words: int, frames: int) -> None:
        self._script.drop(words)
        self._given -= words
        self._scores, self._times = self._scores[frames:], self._times[frames:]

    def _finish(self) -> list[Word]:
        rest = self._script.peek(self._given + _FAR)[self._given :]
        result = self._guess(rest, self._samples / SAMPLE_RATE)
        if result or not rest:
            result += [Word(t, self._given_until, self._given_until) for t in self._script.trailing]
        self._script, self._given = Script(), 0
        return result

    def _guess(self, words: Sequence[ScriptWord], until: float) -> list[Word]:
        """Spread words that were not heard over the speech before `until` that has no words."""
        if not words:
            return []
        free = (self._times >= self._given_until) & (self._times < until)
        times = self._times[free & is_speech(self._scores)]
        if len(words) > _LONGEST_SLIP and len(times) < 5 * len(words):
            return []
        shares = np.cumsum([0] + [word.sounds for word in words])
        edges = times[shares * (len(times) - 1) // shares[-1]] if len(times) else 0 * shares
        spans = zip(words, edges, edges[1:], strict=False)
        return [placed for word, start, end in spans for placed in self._place(word, start, end)]

    def _place(self, word: ScriptWord, start: float, end: float) -> list[Word]:
        """The word after its tags. It never starts before the last word's end."""
        start = max(round(float(start), 3), self._given_until)
        self._given_until = end = max(round(float(end), 3), start)
        return [*(Word(text, start, start) for text in word.unspoken), Word(word.text, start, end)]


def _believable(
    matches: list[Match], words: Sequence[ScriptWord], speech: np.ndarray, finished: bool
) -> list[Match]:
    """Leave out short runs of words that follow a break, since those can fit by chance."""
    runs: list[list[Match]] = [[]]  # The first run carries on from the start of the search.
    index = frame = 0
    for match in matches:
        if match.index > index or np.count_nonzero(speech[frame : match.start]) >= _STRAY:
            runs.append([])
        runs[-1].append(match)
        index, frame = match.index + 1, match.end
    # A convincing run vouches for those before it, and so does the script's end at the audio's.
    if not (finished and index == len(words)):
        while len(runs) > 1 and sum(words[m.index].sounds for m in runs[-1]) < _CONVINCING_SOUNDS:
            runs.pop()
    return [match for run in runs for match in run]
