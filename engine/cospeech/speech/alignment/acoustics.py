"""Score audio against the sounds of speech, 50 times a second.

The scores come from CMU Sphinx's US English model. Sphinx's own decoder is not used: it needs a
copy of the model for each utterance, and it cannot take more text once an utterance has begun.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cospeech.speech.alignment.model_files import HIGHEST_HZ, MEL_BANDS, MODEL_FOLDER
from cospeech.speech.features import SAMPLE_RATE

# In the model's order. The first two are noises.
PHONES = str.split(
    "+NSN+ +SPN+ AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH "
    "SIL T TH UH UW V W Y Z ZH"
)
# A phone has three states: its start, middle and end. Plain states come first, in the order of
# `PHONES`. The others belong to triphones, which are phones between two particular neighbours.
PLAIN_STATES, STATES = 3 * len(PHONES), 5126
FRAME_RATE = 50

# The model fixes these: mel cepstra every 10 ms, with their first and second differences.
_HOP, _WINDOW, _FFT = 160, 410, 512  # samples
_LOWEST_HZ, _CEPSTRA, _LIFTER = 130, 13, 22
_CONTEXT = 3  # hops on each side that the differences need
_STREAMS, _GAUSSIANS = 3, 128
_SILENCE = 3 * PHONES.index("SIL") + np.arange(3)  # states
_NOT_SPEECH = np.r_[0:3, _SILENCE]

_FRAME = SAMPLE_RATE // FRAME_RATE  # samples
_SPAN = 2 * _CONTEXT * _HOP + _WINDOW  # the samples that one frame depends on
_LEAD = (_SPAN - _FRAME) // 2  # how many of them come before the frame itself
_SPEECH_DB = 30.0  # Frames within this of the peak count towards the voice's mean cepstrum.
_NOISE_DB = 8.0  # Frames within this of the quietest may be noise.
_FLOOR_RISE_DB = 3.0  # a second; how quickly the quietest level is forgotten
_SILENT_DB = 48.0  # Frames this far below the peak are silence, whatever they sound like.
# The peak that is assumed at first, so that room noise before the speech is not taken for words.
# Speech that fills the samples' range peaks at about 33 dB.
_LOWEST_PEAK_DB = 3.0
_MEMORY = 1000  # hops of speech over which the mean and the peak follow a change of voice
_BATCH = 64  # frames scored at once, which bounds the memory for the Gaussians' values


class Scorer:
    """The state of one audio stream."""

    def __init__(self) -> None:
        self._samples = np.zeros(_LEAD + 1, np.float32)  # One more is for the pre-emphasis.
        self._peak_db = _LOWEST_PEAK_DB
        self._floor_db = np.inf
        self._mean = np.zeros(_CEPSTRA, np.float32)
        self._weight = 0  # hops in the mean

    def score(self, samples: np.ndarray, last: bool) -> np.ndarray:
        """(frames, states): log likelihoods, less that of the frame's best plain state."""
        padding = np.zeros(_LEAD if last else 0, np.float32)
        audio = np.concatenate([self._samples, np.nan_to_num(samples).clip(-8, 8), padding])
        frames = max((len(audio) - 1 - _SPAN) // _FRAME + 1, 0)
        self._samples = audio[frames * _FRAME :].copy()
        if not frames:
            return np.zeros((0, STATES), np.float32)
        windows = sliding_window_view(audio[1:] - 0.97 * audio[:-1], _WINDOW)[::_HOP]
        taper, filters, cosines = _front_end()
        power = np.abs(np.fft.rfft(windows[: 2 * (frames + _CONTEXT) - 1] * taper, _FFT)) ** 2
        bands = power.astype(np.float32) @ filters
        level_db = 10 * np.log10(power.sum(1) + 1e-12)
        risen = self._floor_db + _FLOOR_RISE_DB * frames / FRAME_RATE
        self._floor_db = min(risen, float(level_db[_CONTEXT:-_CONTEXT].min()))
        self._peak_db = max(self._peak_db, float(level_db.max()))
        # The model has never heard digital silence, so a faint floor is added.
        cepstra = np.log(bands + np.float32(10 ** (self._peak_db / 10 - 9.5))) @ cosines
        self._follow_voice(cepstra[level_db > self._peak_db - _SPEECH_DB])

        def at(offset: int) -> np.ndarray:
            return cepstra[_CONTEXT + offset :: 2][:frames]

        streams = [at(0) - self._mean, at(2) - at(-2), at(3) - at(-1) - at(1) + at(-3)]
        features = np.stack(streams).astype(np.float32)
        batches = range(0, frames, _BATCH)
        scores = np.concatenate([_likelihoods(features[:, i : i + _BATCH]) for i in batches])
        scores -= scores[:, :PLAIN_STATES].max(1, keepdims=True)
        level_db = level_db[_CONTEXT::2][:frames]
        # To the model, a voice unlike any it has heard sounds like noise. Its level tells it apart.
        loud_db = level_db - max(self._peak_db - _SPEECH_DB, self._floor_db + _NOISE_DB)
        scores[:, _NOT_SPEECH] -= (loud_db[:, None] / 3).clip(0, 6)
        silent = level_db < self._peak_db - _SILENT_DB
        scores[silent] = np.minimum(scores[silent], -3.0)
        scores[np.ix_(silent, _SILENCE)] = 0
        return scores

    def _follow_voice(self, speech: np.ndarray) -> None:
        if len(speech):
            self._weight = min(self._weight, _MEMORY) + len(speech)
            self._mean += (speech.mean(0) - self._mean) * len(speech) / self._weight
            # The peak sinks during speech, so that one bang does not deafen the rest.
            self._peak_db -= min(6.0 * len(speech) / _MEMORY, 6.0)


def phone_states(phone: str, before: str, after: str, first: bool, last: bool) -> np.ndarray:
    """The three states of a phone between two others, perhaps at the edge of a word."""
    return _triphones()[first + 2 * last, *map(PHONES.index, (phone, before, after))]


def _likelihoods(features: np.ndarray) -> np.ndarray:
    """(streams, frames, cepstra) -> (frames, states)."""
    gaussians, mixtures, columns = _model()
    terms = np.concatenate([features**2, features, np.ones_like(features[..., :1])], -1)
    densities = terms @ gaussians  # logs, (streams, frames, phones * Gaussians)
    densities -= densities.max(-1, keepdims=True)
    np.exp(densities.clip(-25, 0, out=densities), out=densities)  # Denormals would be slow.
    by_phone = densities.reshape(_STREAMS, -1, len(PHONES), _GAUSSIANS)
    parts = [(by_phone[:, :, phone] @ weights).prod(0) for phone, weights in enumerate(mixtures)]
    return np.log(np.concatenate(parts, 1) + 1e-36).take(columns, 1)


@cache
def _triphones() -> np.ndarray:
    """(place in the word, phone, phone before, phone after, 3) state numbers."""
    data = (MODEL_FOLDER / "mdef").read_bytes()
    counts = np.frombuffer(data, "<i4", 10, offset=12 + int.from_bytes(data[8:12], "little"))
    # The file ends with the triphones, a count, and the sequences of states that they refer to.
    sequences = np.frombuffer(data, "<u2", offset=len(data) - 6 * int(counts[6])).reshape(-1, 3)
    record = np.dtype([("sequence", "<i4"), ("transitions", "<i4"), ("key", "u1", 4)])
    count = int(counts[1]) - len(PHONES)
    at = len(data) - sequences.nbytes - 4 - count * record.itemsize
    triphones = np.frombuffer(data, record, count, at)
    table = np.empty((4, len(PHONES), len(PHONES), len(PHONES), 3), np.uint16)
    table[:] = np.arange(PLAIN_STATES).reshape(-1, 1, 1, 3)  # for contexts that the model lacks
    table[*triphones["key"].T] = sequences[triphones["sequence"]]
    return table


@cache
def _model() -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Each Gaussian's log density as factors of (x^2, x, 1), each phone's mixture weights,
    (streams, Gaussians, its states), and each state's column when those lie side by side."""
    shape = (len(PHONES), _STREAMS, _GAUSSIANS, _CEPSTRA)

    def read(name: str) -> np.ndarray:
        values = (MODEL_FOLDER / name).read_bytes()[-4 * np.prod(shape) - 4 : -4]  # then a checksum
        by_stream = np.frombuffer(values, "<f4").reshape(shape).swapaxes(0, 1)
        return by_stream.reshape(_STREAMS, -1, _CEPSTRA)

    means, variances = read("means"), np.maximum(read("variances"), 1e-4)
    constant = (means**2 / variances + np.log(variances)).sum(-1, keepdims=True)
    gaussians = np.concatenate([-0.5 / variances, means / variances, -0.5 * constant], -1)
    # Training left some Gaussians with no variance. Rounding would make their densities huge.
    unused = (variances <= 1e-4).any(-1)
    gaussians[unused] = [0] * 2 * _CEPSTRA + [-1e4]

    # A weight is a byte: its negative logarithm to base 1.0001, over 1024.
    stored = np.fromfile(MODEL_FOLDER / "sendump", np.uint8)[-_STREAMS * _GAUSSIANS * STATES :]
    stored = stored.reshape(_STREAMS, _GAUSSIANS, STATES)
    weight_of = (1.0001 ** (-1024.0 * np.arange(256))).astype(np.float32)
    states = [np.flatnonzero(np.bincount(own.ravel())) for own in _triphones().swapaxes(0, 1)]
    mixtures = [weight_of[stored.take(own, -1)] for own in states]
    return gaussians.swapaxes(1, 2).copy(), mixtures, np.concatenate(states).argsort()


@cache
def _front_end() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window's taper, (bins, bands) mel filters of unit area, and a liftered DCT."""
    edges = np.geomspace(700 + _LOWEST_HZ, 700 + HIGHEST_HZ, MEL_BANDS + 2) - 700
    edges = np.round(edges * _FFT / SAMPLE_RATE)
    bins = np.arange(_FFT // 2 + 1)
    filters = np.stack(
        [np.interp(bins, three, [0, 1, 0]) for three in sliding_window_view(edges, 3)]
    )
    filters /= filters.sum(1, keepdims=True)
    order = np.arange(_CEPSTRA)
    cosines = np.cos(np.pi / MEL_BANDS * np.outer(np.arange(MEL_BANDS) + 0.5, order))
    cosines *= np.sqrt(np.where(order, 2, 1) / MEL_BANDS)
    cosines *= 1 + _LIFTER / 2 * np.sin(np.pi * order / _LIFTER)
    taper = np.hamming(_WINDOW)
    return taper.astype(np.float32), filters.T.astype(np.float32), cosines.astype(np.float32)
