import numpy as np
import pytest

from cospeech_training.data.beat2 import read_beat2


def test_a_take_stands_on_the_floor_and_keeps_its_jumps(tmp_path):
    translation = np.tile([0.1, 1.3, -0.2], (30, 1))  # as high as in the real takes
    translation[10:15, 1] += 0.2
    np.savez(tmp_path / "a.npz", poses=np.zeros((30, 165)), trans=translation, mocap_frame_rate=30)
    motion = read_beat2(tmp_path / "a.npz")
    lowest = motion.positions()[..., 1].min(1)
    assert lowest == pytest.approx(translation[:, 1] - 1.3, abs=1e-4)
    assert motion.root[0, [0, 2]] == pytest.approx([0.1, -0.2])
