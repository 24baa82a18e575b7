import json
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNITY_PACKAGE, Puppet
from files import rigs

HELD = rigs.wild_motion(1)


def test_every_asset_has_a_meta_file_with_its_own_guid():
    """Unity ignores the rest in a package from a git URL."""
    metas = set(UNITY_PACKAGE.rglob("*.meta"))
    assets = set(UNITY_PACKAGE.rglob("*")) - metas
    assert {path.with_name(path.name + ".meta") for path in assets} == metas
    guids = {re.search("^guid: ([0-9a-f]{32})$", meta.read_text(), re.M)[1] for meta in metas}
    assert len(guids) == len(assets)
    assert all(
        json.loads(p.read_text())["name"] for p in assets if p.suffix in (".json", ".asmdef")
    )


def test_weight_and_mask_blend_with_the_avatars_own_pose(tmp_path):
    puppet = Puppet(UNITY, rigs.character(a_pose=True), tmp_path)
    found, turns = {}, {}
    with peers.publishing(peers.looping(HELD)) as address:
        for option in ("whole", "half", "upper"):
            with puppet.following(address, option) as probe:
                found[option] = puppet.shown(probe, 1)[1]
                turns[option] = Rotation.from_quat(puppet.rotations[0, 1:])
    rest = (puppet.turns[puppet.figure.parents].inv() * puppet.turns)[1:]
    whole, half = ((rest.inv() * turns[option]).as_rotvec() for option in ("whole", "half"))
    assert half == pytest.approx(whole / 2, abs=1e-3)
    assert np.abs(whole).max() > 1
    for at, joint in enumerate(puppet.figure.joints):
        if re.search("hips|Leg|Foot|Toes", joint):
            assert found["upper"][joint][0] == pytest.approx(puppet.figure.points[at], abs=1e-4)
        else:
            assert turns["upper"][at - 1].approx_equal(turns["whole"][at - 1], 1e-4)
