"""Sound that is not speech, and the phones of synthetic speech."""

import numpy as np
import pytest

from cospeech.errors import UserError
from cospeech_training.corpus import kokoro, speech, voices
from cospeech_training.sounds import KINDS, other_sound
from cospeech_training.sounds.signals import loudest


@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_depends_on_its_seed_alone(kind):
    first, again, other = (other_sound(2, np.random.default_rng(n), kind=kind) for n in (0, 0, 1))
    assert first.shape == (32000,)
    assert loudest(first) == pytest.approx(1, abs=1e-3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_missing_sources_are_named(tmp_path):
    with pytest.raises(UserError, match="FluidR3_GM"):
        other_sound(1, np.random.default_rng(0), tmp_path)
    with pytest.raises(UserError, match="kokoro-js"):
        voices.speak("af_heart", "Hello.", tmp_path)


def test_kokoros_tokens_become_phones_that_leave_out_the_pause():
    tokens, steps = "mˈI, bu", np.array([14, 2, 3, 6, 8, 7, 2, 4, 1])  # noqa: RUF001
    phones = voices._timed(np.zeros(1), tokens, kokoro._bounds(tokens, steps)).phones
    assert phones == [(12, 14, "m"), (14, 21, "aɪ"), (38, 40, "b"), (40, 42, "u")]  # noqa: RUF001


def test_the_voices_kept_for_tests_are_not_trained_on():
    trained = {voice for voice, *_ in speech._script()}
    assert len(trained) > 50
    assert not trained & {"af_sarah", "am_michael", "bf_emma", "bm_george", "en_GB-cori-high"}
