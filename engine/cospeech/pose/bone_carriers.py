"""Find the joints that do not hang from the part of the body that they belong to.

Rigify's arms, face and thighs hang from its root, an IK rig's feet from their targets, and Biped's
thighs from its spine. Such a joint must be given positions as well as rotations.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cospeech.pose.bone_names import ancestors
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech_client.wire import Skeleton


def find_carriers(
    skeleton: Skeleton,
    bones: Mapping[str, int],
    places: np.ndarray,
    skins: Sequence[Collection[int]],
) -> dict[int, int]:
    """For each such joint, the bone that should carry it. `places` is (joints, 3), in our axes."""
    carriers, driven = {}, set(bones.values())
    above_bones: set[int] = set()
    for name, bone in bones.items():
        chain = ancestors(skeleton, bone)
        above_bones.update(chain)
        if name != "hips" and (carrier := _above(name, bones)) != next(
            (joint for joint in chain if joint in driven), None
        ):
            carriers[bone] = carrier
    if not skins:
        return carriers
    names = {bone: name for name, bone in bones.items()}
    nearest, gaps = _nearest_bones(bones, places)
    near = gaps < np.where(places[:, 1] < places[bones["leftFoot"], 1], 0.05, 0.35)
    sits = np.abs(places - places[nearest]).max(1) < 1e-3 * _leg(bones, places)
    # A mesh with one joint may be scenery, and a skin that is mostly far off is someone else's.
    skins = [skin for skin in skins if len(skin) > 1 and near[list(skin)].mean() > 0.7]
    for joint in sorted({joint for skin in skins for joint in skin} - driven - above_bones):
        chain = [joint, *ancestors(skeleton, joint)]
        driver = next((each for each in chain if each in driven), None)
        chain = chain if driver is None else chain[: chain.index(driver)]
        # It may hang from a copy of a bone, as from a control or in a coat's own skeleton.
        if (twin := next((each for each in chain if sits[each]), None)) is not None:
            bone = nearest[twin]
            if driver is None or not (
                np.allclose(places[driver], places[bone], atol=1e-3 * _leg(bones, places))
                or (names[bone] != "hips" and _above(names[bone], bones) == driver)
            ):
                free = [each for each in chain[: chain.index(twin) + 1] if each not in above_bones]
                carriers[free[-1]] = bone
        elif driver is None and near[joint] and carriers.keys().isdisjoint(chain):
            carriers[joint] = nearest[joint]
    return carriers


def _leg(bones: Mapping[str, int], places: np.ndarray) -> float:
    return float(np.linalg.norm(places[bones["leftUpperLeg"]] - places[bones["leftFoot"]]))


def _above(name: str, bones: Mapping[str, int]) -> int:
    """The bone for the nearest humanoid joint above this one."""
    names = (HUMANOID.joints[joint] for joint in ancestors(HUMANOID, JOINT[name]))
    return next(bones[each] for each in names if each in bones)


def _nearest_bones(bones: Mapping[str, int], places: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The bone that passes nearest to each joint, and how far off, in lengths of a leg."""
    leg = _leg(bones, places)
    lines = [(bone, places[bone]) for bone in bones.values()]
    lines += [(_above(name, bones), places[bone]) for name, bone in bones.items() if name != "hips"]
    skull = places[bones["head"]] + leg * np.array([[0, 0.25, 0], [0, -0.03, 0.12]])
    lines += [(bones["head"], end) for end in skull]
    owners = [owner for owner, _ in lines]
    spans = np.array([end for _, end in lines]) - places[owners]
    offsets = places[:, None] - places[owners]  # (joints, lines, 3)
    # Each line stops short, so that a joint at its end goes to the bone that starts there.
    shares = (np.vecdot(offsets, spans) / (np.vecdot(spans, spans) + 1e-12)).clip(0, 0.9)
    gaps = np.linalg.norm(offsets - shares[..., None] * spans, axis=2) / leg
    return [owners[line] for line in gaps.argmin(1)], gaps.min(1)
