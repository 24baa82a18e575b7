"""The numbers that tell the modes apart."""

from dataclasses import dataclass
from pathlib import Path

from cospeech.choices import SOURCES
from cospeech.speech.hearing import WINDOW_FRAMES


@dataclass(frozen=True)
class Schedule:
    hop: int  # frames that the model makes in each run, which waits for their audio
    horizon: int  # frames that it plans in each run; it keeps only the hop
    look_ahead: bool = False  # whether it hears audio beyond the hop, if that has arrived
    silent: bool = False  # whether its audio goes on with a silence that has lasted for seconds

    def __post_init__(self) -> None:
        if not 1 <= self.hop <= self.horizon <= WINDOW_FRAMES:
            raise ValueError(f"a schedule needs 1 <= hop <= horizon <= {WINDOW_FRAMES}")

    @property
    def known_ahead(self) -> bool:
        """Whether its speech is there before it is due, so that a stroke can be prepared."""
        return self.look_ahead or self == WINDOW


WINDOW = Schedule(hop=WINDOW_FRAMES, horizon=WINDOW_FRAMES)
LIVE = Schedule(hop=1, horizon=3)
# For speech that comes faster than real time. On a longer horizon, steps this short feed small
# errors back until the arms no longer settle.
AHEAD = Schedule(hop=3, horizon=6, look_ahead=True)
# Most of a short run's cost is the same whatever its length. So a busy engine plans further ahead
# for speech that has arrived, and any engine does for a long silence.
FAR_AHEAD = Schedule(hop=24, horizon=27, look_ahead=True)
LONG_SILENCE = Schedule(hop=48, horizon=48, silent=True)
MODES = {"live": LIVE, "window": WINDOW}


def chosen_mode(mode: str, source: str | Path, has_live: bool = True) -> Schedule:
    """The schedule that the `mode` setting gives live audio and files."""
    return MODES.get(mode, LIVE if has_live and source in SOURCES else WINDOW)
