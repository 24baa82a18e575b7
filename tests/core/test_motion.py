"""Forward kinematics, which poses many joints in each pass."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.pose.motion import Motion
from cospeech_client.wire import Skeleton


@pytest.mark.parametrize("count", [1, 2, 9, 70])
def test_world_rotations_follow_every_chain_however_long(count):
    rng = np.random.default_rng(count)
    parents = (-1, *(int(rng.integers(max(joint - 3, 0), joint)) for joint in range(1, count)))
    skeleton = Skeleton(tuple(map(str, range(count))), parents, np.zeros((count, 3), "f"))
    local = Rotation.from_quat(rng.normal(size=(count, 4)))
    expected = [local[0]]
    for joint, parent in enumerate(parents[1:], 1):
        expected.append(expected[parent] * local[joint])
    world = Motion(local.as_quat()[None], np.zeros((1, 3)), skeleton).world_rotations()
    np.testing.assert_allclose(world[0], [each.as_quat() for each in expected], atol=1e-9)
