import numpy as np
import pytest

from cospeech.gestures.standing import standing
from gestures.anatomy import Body, degrees_between
from perform.figures import AVATARS, avatar_figure, mannequin_figure


def test_the_rest_pose_is_upright_symmetric_and_relaxed():
    body = Body(standing(1))
    for name, place in body.places.items():
        mirrored = body.places[name.replace("left", "right")] * (-1, 1, 1)
        assert name.startswith("right") or np.allclose(place, mirrored, atol=1e-6)
    for joint in ("head", "leftFoot"):
        np.testing.assert_allclose(body.axes[joint][0], np.eye(3), atol=1e-6)
    assert 0 < body.places["leftToes"][0, 1] < 0.005
    assert 15 < body.left.elbow_bend[0] < 30
    assert degrees_between(body.left.palm, (-1, 0, -0.2))[0] < 20
    assert degrees_between(body.left.wrist - body.left.shoulder, (0, -1, 0))[0] < 15
    assert mannequin_figure().clearance(standing(1)).min() > 0.02


@pytest.mark.parametrize("name", AVATARS)
def test_resting_hands_are_clear_of_a_real_avatar(shared, name):
    assert avatar_figure(shared, name).clearance(standing(1)).min() > 0.02
