import re
from pathlib import Path

import numpy as np

from cospeech import LIVE, GestureStream, Performer
from cospeech.perform.schedule import Schedule


def test_the_layer_in_the_architecture_page_works(model, voice):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], example)

    def run(schedule, *layers):
        performer = Performer()
        performer.layers += layers
        stream = GestureStream(model, schedule, performer=performer)
        stream.push_audio(voice[:32000])
        return stream.pull()

    plain, swaying = run(LIVE), run(LIVE, example["SwayLayer"]())
    assert np.abs(swaying.rotations - plain.rotations).max() > 0.02
    assert swaying.channels["sway"].shape == (60, 1)
    in_threes = run(Schedule(3, 3), example["SwayLayer"]())
    np.testing.assert_allclose(in_threes.channels["sway"], swaying.channels["sway"])
