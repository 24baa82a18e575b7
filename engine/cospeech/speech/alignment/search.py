"""Find the likeliest path of some words through some frames, by the Viterbi algorithm.

Between two words is a junction. From it the path may enter any pronunciation of the next word, wait
in a gap and come back, or skip ahead to a later junction. A gap holds silence, and at a price it
holds speech that is not in the script. Costs are in the units of the scores, natural logarithms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cospeech.speech.alignment.script import ScriptWord
from cospeech.speech.alignment.sounds import PAUSE, SCORE_UNIT

_GAP_COST = 8.0
_HURRY_COST = 1.0  # for passing over a state, as fast speech and silent letters do
_SKIP_COST = 25.0
_SKIP_COST_PER_WORD = 3.0


@dataclass(frozen=True)
class Match:
    index: int  # of the word
    start: int  # frames
    end: int
    score: float  # summed over its frames
    lead: float  # of the best path over every path that has not yet reached this word


def find_words(
    words: Sequence[ScriptWord], scores: np.ndarray, stray_cost: float, finished: bool
) -> tuple[list[Match], float]:
    """The words that are complete on the best path, and its score.

    `stray_cost` is the price of a frame of speech in a gap. The path starts before the first word.
    If `finished` it ends after the last word, and otherwise anywhere.
    """
    # Each junction has a group of chains that lead to it: its gap, then the word before it.
    gap = np.full((2, 1), PAUSE)
    chains, sources, groups = [gap], [0], [0]
    for index, word in enumerate(words):
        groups.append(len(chains))
        chains += [gap, *word.ways]
        sources += [index + 1] + [index] * len(word.ways)
    lengths = np.array([chain.shape[1] for chain in chains])
    lasts = np.cumsum(lengths) - 1
    firsts = lasts - lengths + 1
    source, group = np.array(sources), np.array(groups)
    entry_cost = np.where(lengths == 1, _GAP_COST, 0).astype(np.float32)
    hurry_cost = np.full(lasts[-1] + 1, _HURRY_COST, np.float32)
    hurry_cost[firsts[lengths > 1] + 1] = np.inf
    skip_cost = _SKIP_COST_PER_WORD * np.arange(len(groups), dtype=np.float32)
    landing_cost = skip_cost + np.float32(_SKIP_COST)

    # Row t starts as the states' scores at frame t, and becomes that of the best path to each.
    used, places = np.unique(np.concatenate(chains, 1), return_inverse=True)
    needed = scores.take(used, 1) * np.float32(SCORE_UNIT)
    needed[:, -1] = np.maximum(needed[:, -1], -stray_cost)  # `PAUSE` is last.
    paths = np.maximum(needed.take(places[0], 1), needed.take(places[1], 1))
    arrivals = np.full((len(scores) + 1, len(groups)), -np.inf, np.float32)  # before any skip
    arrivals[0, 0] = 0
    junctions = np.empty_like(arrivals)
    before = np.full(paths.shape[1], -np.inf, np.float32)
    moved = before.copy()
    for frame in range(len(scores) + 1):
        skipped = np.maximum.accumulate(arrivals[frame] + skip_cost) - landing_cost
        junction = np.maximum(arrivals[frame], skipped, out=junctions[frame])
        if frame == len(scores):
            break
        np.maximum(before[1:-1], before[:-2] - hurry_cost[2:], out=moved[2:])
        moved[firsts] = junction[source] - entry_cost
        now = paths[frame]
        now += np.maximum(moved, before, out=moved)
        np.maximum.reduceat(now[lasts], group, out=arrivals[frame + 1])
        before = now

    def last_state_before(junction: int, frame: int) -> int:
        if junctions[frame, junction] > arrivals[frame, junction]:
            junction = int((arrivals[frame] + skip_cost)[:junction].argmax())
        ends = lasts[group[junction] : group[junction + 1] if junction < len(words) else None]
        return int(ends[paths[frame - 1, ends].argmax()])

    leads = before.max() - np.maximum.accumulate(before)
    matches = []
    end = len(scores)
    if end:
        state = last_state_before(len(words), end) if finished else int(before.argmax())
    while end:
        chain = int(np.searchsorted(lasts, state))
        first, entries = firsts[chain], junctions[:, source[chain]] - entry_cost[chain]
        complete, total = state == lasts[chain], paths[end - 1, state]
        start = end - 1
        while start:
            row = paths[start - 1]
            if state > first:
                options = [row[state], row[state - 1], row[state - 2] - hurry_cost[state]]
                state -= options.index(max(options))
            elif entries[start] > row[state]:
                break
            start -= 1
        if complete and lengths[chain] > 1:
            index = sources[chain]
            lead = leads[firsts[group[index + 1]] - 1]
            matches.append(Match(index, start, end, float(total - entries[start]), float(lead)))
        end = start
        if end:
            state = last_state_before(sources[chain], end)
    return matches[::-1], float(junctions[-1, -1] if finished else before.max())
