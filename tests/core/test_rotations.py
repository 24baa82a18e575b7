import numpy as np
from scipy.spatial.transform import Rotation

from cospeech.pose import rotations as quat

HALF_TURNS = Rotation.from_rotvec(np.pi * np.eye(3))
A = Rotation.concatenate([Rotation.random(200, rng=0), HALF_TURNS, Rotation.identity()])
B = Rotation.random(len(A), rng=1)


def same(quaternions, expected):
    return (Rotation.from_quat(quaternions) * expected.inv()).magnitude().max() < 1e-6


def test_algebra_agrees_with_scipy():
    assert same(quat.multiply(A.as_quat(), B.as_quat()), A * B)
    assert same(quat.from_rotvec(A.as_rotvec()), A)
    assert np.allclose(quat.to_rotvec(-B.as_quat()), B.as_rotvec())
    assert np.allclose(quat.rotate(A.as_quat(), B.as_rotvec()), A.apply(B.as_rotvec()))


def test_6d_survives_scaling_and_shear():
    axes = quat.to_6d(A.as_quat())
    skewed = np.hstack([2 * axes[:, :3], 0.5 * axes[:, 3:] + 0.3 * axes[:, :3]])
    assert same(quat.from_6d(skewed), A)


def test_signs_carry_on_through_a_full_turn():
    turn = Rotation.from_euler("y", np.linspace(0, 13, 100)[:, None]).as_quat(canonical=True)
    steady = quat.without_sign_flips(turn, -turn[0])
    assert steady[0, 3] == -1
    assert ((steady[1:] * steady[:-1]).sum(1) > 0.99).all()


def test_large_products_broadcast_and_keep_their_type():
    a, b = A.as_quat()[:, None], B.as_quat()[:9]
    many = quat.multiply(a.repeat(9, 1), np.asfortranarray(b))
    assert all(same(many[:, index], A * B[index]) for index in range(9))
    assert quat.multiply(many.astype("f"), quat.IDENTITY).dtype == np.float32


def test_mixing_takes_the_short_way_whatever_the_signs():
    halfway = A * Rotation.from_rotvec((A.inv() * B).as_rotvec() / 2)
    assert same(quat.mix(A.as_quat(), B.as_quat(), np.array(0.5)), halfway)
