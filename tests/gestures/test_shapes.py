"""Each gesture makes the figure that its name promises."""

import numpy as np
import pytest

from gestures.anatomy import FORWARD, UP, Body, degrees_between
from gestures.playing import LIBRARY, play, tag

STROKE = 30
CHECKS = {}


def check(function):
    CHECKS[function.__name__.rstrip("_")] = function


class Shown:
    """A gesture over a standing pose. Frame 0 is a third of a second before the stroke."""

    at = 10  # the stroke
    held = 16  # every one-stroke gesture is still showing here

    def __init__(self, name, **options):
        motion, strokes = play([tag(name, STROKE)], **options)
        assert strokes == [(name, STROKE)]
        self.body = body = Body(motion[STROKE - self.at : STROKE + 45])
        self.left, self.right = body.left, body.right
        rest = Body(motion[:1])
        moved = [
            distance(hand.wrist, before.wrist).max()
            for hand, before in ((body.left, rest.left), (body.right, rest.right))
        ]
        self.hands = (self.left, self.right)
        self.hand, self.other = self.hands if moved[0] > moved[1] else self.hands[::-1]
        self.gap = distance(self.left.wrist, self.right.wrist)
        self.breastbone = body.on("upperChest", (0, 0, 0.125))
        self.mouth = body.on("head", (0, 0.025, 0.1))

    def faces(self, direction, target, within=35):
        return degrees_between(direction, np.array(target))[self.held] < within


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1)


def swings(values, size):
    """How many times the values travel `size` or more before turning back."""
    count, low, high, heading = 0, values[0], values[0], 0
    for value in values:
        low, high = min(low, value), max(high, value)
        turn = 1 if value - low >= size else -1 if high - value >= size else 0
        if turn:
            count += turn != heading
            low, high, heading = value, value, turn
    return count


def pinch(hand):
    return distance(hand.tip("Thumb"), hand.tip("Index"))


def turns(x, y):
    """Whole turns that a path makes about its middle."""
    return abs(np.diff(np.unwrap(np.arctan2(y - y.mean(), x - x.mean()))).sum()) / (2 * np.pi)


@check
def wave(g):
    hand, waving = g.hand, slice(g.at, g.at + 28)
    assert swings(hand.tip("Middle")[waving, 0], 0.1) >= 4
    assert (hand.tip("Middle")[waving, 1] > hand.shoulder[waving, 1] + 0.08).all()
    assert (hand.elbow[:, 1] < hand.shoulder[:, 1] - 0.1).all()
    assert (hand.elbow_bend[waving] > 80).all() and g.faces(hand.palm, FORWARD)


@check
def bow(g):
    assert g.body.bend("upperChest").max() > 25 and g.body.bend("head").max() > 35
    assert all(hand.wrist[:, 1].max() < 1 for hand in g.hands)


@check
def thanks(g):
    assert distance(g.left.tip("Middle"), g.right.tip("Middle"))[g.at : g.at + 20].max() < 0.04
    assert g.faces(g.left.along, UP) and g.faces(g.left.palm, (-1, 0, 0), 15)
    assert g.body.bend("head").max() > 14


@check
def sorry(g):
    assert distance(g.hand.knuckle("Middle"), g.breastbone)[g.held] < 0.06
    assert g.faces(g.hand.palm, -FORWARD) and g.body.bend("head").max() > 20


@check
def welcome(g):
    assert g.gap.max() > 0.85
    assert all(hand.palm[g.held, 1] > 0.5 and hand.wrist[g.held, 1] < 1.25 for hand in g.hands)


@check
def clap(g):
    palms = distance(g.left.knuckle("Middle"), g.right.knuckle("Middle"))
    assert palms.min() > 0.02 and palms[g.at] < 0.055 and swings(palms[g.at :], 0.1) >= 6


@check
def cheer(g):
    for hand in g.hands:
        assert hand.wrist[g.at, 1] > 1.68 and hand.fingers_out(g.at) == ""


@check
def thumbs_up(g):
    assert g.hand.fingers_out(g.held) == "T" and g.faces(g.hand.pointing("Thumb"), UP, 25)


@check
def thumbs_down(g):
    assert g.hand.fingers_out(g.held) == "T" and g.faces(g.hand.pointing("Thumb"), -UP, 30)


@check
def ok(g):
    assert pinch(g.hand)[g.held] < 0.02 and g.hand.fingers_out(g.held) == "MRL"
    assert g.faces(g.hand.along, UP)


@check
def hush(g):
    finger = (g.hand.tip("Index") + g.hand.knuckle("Index")) / 2
    assert distance(finger, g.mouth)[g.held] < 0.05 and g.hand.fingers_out(g.held) == "I"
    assert g.faces(g.hand.pointing("Index"), UP, 20)


@check
def nod(g):
    assert swings(g.body.bend("head"), 9) >= 4 and np.ptp(g.body.turn("head")) < 3


@check
def shake(g):
    assert swings(g.body.turn("head"), 15) >= 4 and np.ptp(g.body.bend("head")) < 6


@check
def shrug(g):
    for hand in g.hands:
        assert hand.shoulder[g.held, 1] > 1.445 and g.faces(hand.palm, UP)


@check
def laugh(g):
    assert g.body.bend("head").min() < -18 and swings(g.hand.shoulder[:, 1], 0.005) >= 6


@check
def think(g):
    chin = g.body.on("head", (0, -0.03, 0.07))
    assert min(distance(hand.tip("Index"), chin)[g.held] for hand in g.hands) < 0.06
    assert g.body.bend("head").min() < -6


@check
def offer(g):
    assert g.faces(g.hand.palm, UP, 25) and g.hand.wrist[g.held, 2] > 0.36
    assert g.hand.fingers_out(g.held) == "TIMRL" and g.other.wrist[:, 1].max() < 1


@check
def stop(g):
    assert g.faces(g.hand.palm, FORWARD, 25) and g.faces(g.hand.along, UP, 25)
    assert g.hand.wrist[g.held, 2] > 0.33 and g.hand.fingers_out(g.held).endswith("IMRL")


@check
def calm_down(g):
    for hand in g.hands:
        assert g.faces(hand.palm, -UP) and swings(hand.wrist[3 : g.at + 30, 1], 0.05) >= 3


@check
def beckon(g):
    assert swings(g.hand.tip("Middle")[: g.at + 24, 2], 0.15) >= 3
    assert g.hand.palm[g.at, 2] < -0.6
    assert g.hand.straight("Index")[: g.at + 24].all()  # a closing hand looks like a shaken fist


@check
def warn(g):
    assert g.hand.fingers_out(g.held) == "I"
    assert swings(g.hand.tip("Index")[g.at : g.at + 28, 0], 0.1) >= 4


@check
def me(g):
    assert distance(g.hand.tip("Index"), g.breastbone)[g.held] < 0.07
    assert g.hand.fingers_out(g.held) == "I" and g.hand.pointing("Index")[g.held, 2] < 0


@check
def you(g):
    assert g.hand.fingers_out(g.held) == "I" and g.faces(g.hand.pointing("Index"), FORWARD, 12)


@check
def we(g):
    near, far = sorted(g.hands, key=lambda hand: hand.wrist[g.held, 2])
    assert distance(near.knuckle("Middle"), g.breastbone)[g.held] < 0.07
    assert far.wrist[g.held, 2] > 0.32 and far.palm[g.held, 1] > 0.6


@check
def here(g):
    assert g.hand.fingers_out(g.at) == "I" and g.hand.pointing("Index")[g.at, 1] < -0.05
    assert g.hand.tip("Index")[g.at, 2] > 0.3 and swings(g.hand.tip("Index")[5:25, 1], 0.04) >= 3


@check
def point(g):
    assert g.hand.fingers_out(g.held) == "I" and g.hand.elbow_bend[g.held] < 25
    assert g.faces(g.hand.pointing("Index"), (g.hand.sign, 0, 1), 15)


@check
def left(g):
    assert g.hand is g.right and g.faces(g.hand.along, (-1, 0, 0), 25)  # the listener faces us
    assert g.hand.wrist[g.held, 0] < -0.5


@check
def right(g):
    assert g.hand is g.left and g.faces(g.hand.along, (1, 0, 0), 25)
    assert g.hand.wrist[g.held, 0] > 0.5


@check
def up(g):
    assert g.faces(g.hand.pointing("Index"), UP, 15) and g.hand.tip("Index")[g.held, 1] > 1.85
    assert g.faces(g.hand.palm, FORWARD)  # seen edge-on, it could be the middle finger


@check
def down(g):
    assert g.faces(g.hand.pointing("Index"), -UP, 25) and g.hand.fingers_out(g.held) == "I"
    assert g.hand.wrist[2, 1] - g.hand.wrist[g.held, 1] > 0.15


@check
def behind(g):
    assert g.hand.fingers_out(g.at) == "I" and g.faces(g.hand.pointing("Index"), -FORWARD)
    assert g.hand.wrist[g.held, 2] < -0.25
    assert (g.hand.wrist[:, 1] < g.hand.shoulder[:, 1]).all()  # a raised fist would be a salute


@check
def ahead(g):
    assert g.faces(g.hand.along, FORWARD, 20) and abs(g.hand.palm[g.held, 0]) > 0.9
    assert g.hand.wrist[g.held, 2] > 0.44


@check
def big(g):
    assert g.gap[g.held : g.held + 10].min() > 0.9 and height_between_hands(g)[g.held] < 0.08
    assert all(g.faces(hand.palm, (-hand.sign, 0, 0), 45) for hand in g.hands)


@check
def small(g):
    assert 0.025 < pinch(g.hand)[g.held] < 0.055 and g.hand.wrist[g.held, 1] > 1.35
    assert degrees_between(g.hand.pointing("Index"), g.hand.along)[g.held] < 80
    assert distance(g.hand.tip("Index"), g.mouth)[g.held] > 0.12


def height_between_hands(g):
    return np.abs(g.left.wrist[:, 1] - g.right.wrist[:, 1])


def clear_of_throat(g):
    """Seen from the front, a level hand before the neck looks like a cut across it."""
    offsets = [hand.tip("Middle") - g.body.places["neck"] for hand in g.hands]
    return np.linalg.norm(np.array(offsets)[..., :2], axis=-1).min() > 0.12


@check
def grow(g):
    assert clear_of_throat(g)
    assert height_between_hands(g)[g.at + 24] > height_between_hands(g)[g.at] + 0.2


@check
def shrink(g):
    assert clear_of_throat(g)
    assert height_between_hands(g)[g.at + 24] < height_between_hands(g)[g.at] - 0.18
    assert g.left.palm[g.held, 1] * g.right.palm[g.held, 1] < -0.7


@check
def all_(g):
    for hand in g.hands:
        x, y, _ = hand.wrist[3 : g.at + 26].T
        assert np.ptp(x) > 0.22 and np.ptp(y) > 0.28 and turns(x, y) > 0.55


@check
def none(g):
    assert g.left.tip("Middle")[g.at, 0] < 0 < g.right.tip("Middle")[g.at, 0]
    assert g.gap[g.at + 14] > 0.75 and all(g.faces(hand.palm, -UP) for hand in g.hands)


@check
def together(g):
    assert g.gap[5] > 0.55 and g.gap[g.at + 16] < 0.15


@check
def apart(g):
    assert g.gap[g.at] < 0.25 and g.gap[g.at + 16] > 0.7
    for hand in g.hands:  # open hands, since fists would look like a grip on handlebars
        assert hand.fingers_out(g.held).endswith("IMRL")
        assert hand.sign * hand.palm[g.at + 14, 0] > 0.8


@check
def cycle(g):
    x, y, _ = g.hand.tip("Index")[g.at : g.at + 36].T
    assert turns(x, y) > 1.1 and min(np.ptp(x), np.ptp(y)) > 0.18


@check
def compare(g):
    assert swings((g.left.wrist - g.right.wrist)[: g.at + 34, 1], 0.1) >= 3
    assert all(g.faces(hand.palm, UP) for hand in g.hands)


@check
def precise(g):
    picking, holding = sorted(g.hands, key=lambda hand: -hand.wrist[g.at, 1])
    reach = distance(picking.tip("Index"), (holding.wrist + holding.knuckle("Middle")) / 2)
    assert pinch(picking)[g.held] < 0.02 and g.faces(holding.palm, UP)
    assert reach[g.at : g.at + 20].max() < 0.05 and picking.fingers_out(g.held).endswith("MRL")
    assert swings(reach[4 : g.at + 24], 0.02) == 1  # it lands once, since pumping looks obscene


def counts(fingers):
    def counted(g):
        assert g.hand.fingers_out(g.at) == g.hand.fingers_out(g.held) == fingers
        assert g.faces(g.hand.palm, FORWARD, 25) and g.faces(g.hand.along, UP, 25)
        assert g.hand.wrist[g.held, 2] < 0.33 and g.hand.wrist[g.held, 1] < 1.6

    return counted


CHECKS |= {"one": counts("I"), "two": counts("IM"), "three": counts("IMR")}
CHECKS |= {"four": counts("IMRL"), "five": counts("TIMRL")}


@check
def phone(g):
    ear = g.body.on("head", (0.08 * g.hand.sign, 0.06, 0.015))
    assert g.hand.fingers_out(g.held) == "TL" and distance(g.hand.tip("Thumb"), ear)[g.held] < 0.07
    assert distance(g.hand.tip("Little"), g.mouth)[g.held] < 0.12


@check
def time(g):
    tapping, watch = sorted(g.hands, key=lambda hand: -hand.wrist[g.at, 1])
    reach = distance(tapping.tip("Index"), watch.wrist)
    assert reach[g.at] < 0.05 and swings(reach[4 : g.at + 14], 0.025) >= 3
    assert g.body.bend("head").max() > 15


@pytest.mark.parametrize("name", LIBRARY)
def test_a_gesture_has_its_shape_with_either_hand_and_at_any_intensity(name):
    for seed in range(6):
        CHECKS[name](Shown(name, seed=seed))
    CHECKS[name](Shown(name, intensity=0))
    CHECKS[name](Shown(name, intensity=2, style={"lively": 1}))


def test_no_gesture_passes_for_another():
    shown = {name: Shown(name) for name in LIBRARY}
    mistaken = []
    for name, checked in CHECKS.items():
        for other in shown.keys() - {name}:
            try:
                checked(shown[other])
            except AssertionError:
                continue
            mistaken.append((name, other))
    assert len(CHECKS) == 50 and mistaken == []
