"""Unit quaternions, `x y z w` on the last axis. Every function broadcasts; angles are radians."""

import numpy as np

IDENTITY = np.array([0, 0, 0, 1], np.float32)
_X, _Y, _Z, _W = np.eye(4, dtype=np.float32)
# Row i holds the products of the i-th basis quaternion with each of the four.
_PRODUCTS = np.block([[-_W, _Z, -_Y, _X], [-_Z, -_W, _X, _Y], [_Y, -_X, -_W, _Z], [_X, _Y, _Z, _W]])
_CONJUGATE = np.array([-1, -1, -1, 1], np.float32)
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])  # the axes after X, Y and Z, and before
_ONES = np.ones(4, np.float32)
_FEW = 160  # quaternions; on fewer than this, the number of NumPy calls is what costs time


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The rotation `b`, then `a`."""
    if max(a.size, b.size) <= 4 * _FEW:
        matrices = a.reshape(-1, 4).dot(_PRODUCTS).reshape(*a.shape, 4)
        return (b[..., None, :] @ matrices)[..., 0, :]
    # As two complex numbers, x + iy and z + iw, a product takes a quarter as many operations.
    real = np.result_type(a, b, np.float32)
    pairs = np.result_type(real, np.complex64)
    a, b = np.ascontiguousarray(a, real).view(pairs), np.ascontiguousarray(b, real).view(pairs)
    a_xy, a_zw, b_xy, b_zw = a[..., 0], a[..., 1], b[..., 0], b[..., 1]
    xy = a_xy * b_zw - a_zw.conj() * b_xy
    product = np.empty((*xy.shape, 2), pairs)
    product[..., 0], product[..., 1] = xy, a_zw * b_zw + a_xy.conj() * b_xy
    product *= -1j
    return product.view(real)


def inverse(q: np.ndarray) -> np.ndarray:
    return q * _CONJUGATE


def rotate(q: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    twice_cross = 2 * cross(q, vectors)
    return vectors + q[..., 3:] * twice_cross + cross(q, twice_cross)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of the first three values on the last axis. np.cross is slow on small arrays."""
    a, b = np.asarray(a), np.asarray(b)
    if max(a.size, b.size) <= 4 * _FEW:
        return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    x = ay * bz - az * by
    product = np.empty((*x.shape, 3), x.dtype)
    product[..., 0], product[..., 1], product[..., 2] = x, az * bx - ax * bz, ax * by - ay * bx
    return product


def normalised(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.einsum("...i,...i", values, values))[..., None]


def from_rotvec(rotvec: np.ndarray) -> np.ndarray:
    angle = np.linalg.norm(rotvec, axis=-1, keepdims=True)
    return np.concatenate([rotvec * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)], -1)


def to_rotvec(q: np.ndarray) -> np.ndarray:
    q = np.where(q[..., 3:] < 0, -q, q)
    half_angle = np.arctan2(np.linalg.norm(q[..., :3], axis=-1, keepdims=True), q[..., 3:])
    return 2 * q[..., :3] / np.sinc(half_angle / np.pi)


def slerp(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`share` (..., 1) of the shortest way from one rotation to another, at an even pace."""
    turn = to_rotvec(normalised(multiply(inverse(start), end)))
    return multiply(start, from_rotvec(share * turn))


def mix(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Like `slerp`, and cheaper, at a pace that is a little uneven for large turns."""
    return normalised(start + share * (nearest_sign(end, start) - start))


def nearest_sign(q: np.ndarray, to: np.ndarray) -> np.ndarray:
    """Of q and -q, which are one rotation, the one that is nearer to another."""
    return q * np.copysign(1, np.vecdot(q, to))[..., None]


def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest turn from one direction to another that is not its opposite."""
    start, end = normalised(start), normalised(end)
    w = 1 + np.sum(start * end, -1, keepdims=True)
    return normalised(np.concatenate([cross(start, end), w], -1))


def to_matrices(q: np.ndarray) -> np.ndarray:
    """(..., 3, 3), which act on rows."""
    products = (q[..., None] * q[..., None, :]).reshape(-1, 16)
    return (products @ _PRODUCTS_TO_MATRIX).reshape(*q.shape[:-1], 3, 3)


# A rotation q takes an axis e to q e q*, which is linear in the products of q's components.
_BASIS = np.eye(4)
_PRODUCTS_TO_MATRIX = multiply(
    multiply(_BASIS[:, None, None], _BASIS[:3]), inverse(_BASIS)[:, None]
)[..., :3].reshape(16, 9)


def to_6d(q: np.ndarray) -> np.ndarray:
    """(..., 6): where the rotation takes the X and Y axes (Zhou et al. 2019)."""
    x_axis, y_axis, _ = np.eye(3, dtype=q.dtype)
    return np.concatenate([rotate(q, x_axis), rotate(q, y_axis)], -1)


def from_6d(axes: np.ndarray) -> np.ndarray:
    """The two axes need not be orthonormal: X, along the arm bones, keeps its direction."""
    # With one component to a row, each operation below runs over contiguous memory.
    terms = np.empty((10, axes.size // 6), axes.dtype)  # the X, Y and Z axes, then 1
    terms[:6], terms[9] = axes.reshape(-1, 6).T, 1
    x, y = terms[:3], terms[3:6]
    x /= np.sqrt(_dot(x, x))
    y -= _dot(x, y) * x
    y /= np.sqrt(_dot(y, y))
    outer = x[:, None] * y
    terms[6:9] = (outer - outer.swapaxes(0, 1)).reshape(9, -1)[_CROSS_TERMS]
    # Each of the four candidates is the quaternion times one of its own components. The one with
    # the largest such component is the safest. One product a frame is too small for BLAS to thread.
    by_frame = terms.T.reshape(-1, axes.shape[-2] if axes.ndim > 1 else 1, len(terms))
    candidates = (by_frame @ _CANDIDATES).reshape(-1, 16)
    best = candidates[:, ::5].argmax(1) + np.arange(0, 4 * len(candidates), 4)
    return normalised(candidates.reshape(-1, 4).take(best, 0)).reshape(*axes.shape[:-1], 4)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of vectors whose three components lie along the first axis."""
    return np.add.reduce(a * b)


def _candidates() -> np.ndarray:
    """(10, 16): from a rotation's three axes and 1 to four multiples of its quaternion."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz, one = np.eye(10, dtype=np.float32)
    rows = [
        [one + xx - yy - zz, xy + yx, zx + xz, yz - zy],
        [xy + yx, one - xx + yy - zz, yz + zy, zx - xz],
        [zx + xz, yz + zy, one - xx - yy + zz, xy - yx],
        [yz - zy, zx - xz, xy - yx, one + xx + yy + zz],
    ]
    return np.reshape(rows, (16, 10)).T.copy()


_CANDIDATES = _candidates()
_CROSS_TERMS = np.array([5, 6, 1])  # where the cross product lies in a 3 by 3 antisymmetric matrix


def without_sign_flips(frames: np.ndarray, previous: np.ndarray = IDENTITY) -> np.ndarray:
    """Give each of (frames, ..., 4) the sign nearest the frame before, starting from `previous`."""
    before = np.empty_like(frames)
    before[:1], before[1:] = previous, frames[:-1]
    flips = (frames * before) @ _ONES < 0
    if not flips.any():
        return frames.copy()
    return np.where(np.logical_xor.accumulate(flips)[..., None], -frames, frames)
