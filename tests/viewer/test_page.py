"""Each thing that the page offers, in one tab of real Chromium on one real engine."""

import json
import math
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import DracoPy
import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from cospeech import Engine, Motion
from cospeech.assets import TOUR
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.glb import read_glb
from cospeech.pose.face import SHAPE
from cospeech.pose.humanoid import JOINT
from cospeech.web.page.server import PageServer
from cospeech_client.wire import FPS, to_int16
from files import rigs
from service.harness import RATE, config, until, write_wav
from viewer.browsing import DESKTOP, Stream, Tab, mannequin_glb
from viewer.timing import lead_of_motion

MARKUP = "<img src=x onerror=alert(1)>"
RED = [1, 0, 0, 1]


def piper_voice():
    try:
        import piper  # noqa: F401
        from huggingface_hub import hf_hub_download

        name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        model, _ = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    except (ImportError, OSError):
        return None
    return Path(model)


@pytest.fixture(scope="module")
def studio(browser):
    settings, voice = (
        config(source="socket", style="calm", view_port=0, publish_words=True, auto_gestures=False),
        piper_voice(),
    )
    with Engine(settings) as engine, engine.client() as client:
        client.timeout = 60
        with (
            PageServer.for_engine(settings, engine.publish, engine.listen, voice=voice) as server,
            closing(Stream(engine.publish)) as stream,
            closing(Tab(browser, server.url)) as tab,
        ):
            until(tab.frames_the_upper_body)
            yield SimpleNamespace(engine=engine, client=client, stream=stream, tab=tab, voice=voice)


@pytest.fixture
def tab(studio):
    """Each test starts with the mannequin at rest, and must leave no notice unread."""
    tab, client = studio.tab, studio.client
    studio.stream.events.clear()
    tab.page.evaluate("probes.captions = []")
    yield tab
    notice = tab.notice.all_inner_texts()
    for name in ("stop", "dismiss", "reset-view"):  # These may be hidden, or about to be.
        tab.page.locator(f"#{name}").dispatch_event("click")
    if tab.field("Avatar").input_value() != "mannequin":
        tab.field("Avatar").select_option(label="Mannequin")
        tab.shows_avatar("Mannequin")
    tab.page.set_viewport_size(DESKTOP)
    client.interrupt()
    client.look()
    client.posture("standing")
    tab.check()
    assert notice == []


@pytest.fixture
def stream(studio):
    return studio.stream


@pytest.fixture
def agent(studio):
    """The engine's own account of an agent."""
    return lambda name="default": studio.client.status()["agents"][name]


@pytest.fixture
def speech_file(voice, tmp_path):
    return write_wav(tmp_path / "talk é.wav", to_int16(voice[int(1.5 * RATE) : int(4.5 * RATE)]))


def tells(tab, *parts):
    for part in parts:
        expect(tab.notice).to_contain_text(part)
    tab.button("Dismiss").click()


def red_avatar(path, scale=1.0):
    """The mannequin at another size, with a red plate on its chest that Draco has compressed."""
    path.write_bytes(mannequin_glb())
    glb = read_glb(path)
    nodes, scene = glb.document["nodes"], glb.document["scenes"][0]
    corners = np.array([[-1, -1, 2], [1, -1, 2], [1, 1, 2], [-1, 1, 2]], "f4") * 0.07
    packed = DracoPy.encode(corners, np.array([[0, 1, 2], [0, 2, 3]]))
    place = {"buffer": 0, "byteOffset": sum(map(len, glb.blocks)), "byteLength": len(packed)}
    glb.blocks.append(packed + bytes(-len(packed) % 4))
    bounds = {"min": corners.min(0).tolist(), "max": corners.max(0).tolist()}
    points = {"componentType": 5126, "type": "VEC3", "count": 4, **bounds}
    draco = {"bufferView": glb.add("bufferViews", place), "attributes": {"POSITION": 0}}
    plate = {
        "attributes": {"POSITION": glb.add("accessors", points)},
        "indices": glb.add("accessors", {"componentType": 5123, "type": "SCALAR", "count": 6}),
        # It is pure metal, which is glTF's default.
        "material": glb.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": RED}}),
        "extensions": {"KHR_draco_mesh_compression": draco},
    }
    mesh = glb.add("meshes", {"primitives": [plate]})
    nodes[JOINT["upperChest"]]["children"].append(glb.add("nodes", {"name": "plate", "mesh": mesh}))
    scene["nodes"] = [
        glb.add("nodes", {"name": "all", "scale": [scale] * 3, "children": scene["nodes"]})
    ]
    glb.document["extensionsUsed"] = glb.document["extensionsRequired"] = list(plate["extensions"])
    glb.write(path)
    return path


def shows_red(tab):
    red, green, blue, _ = np.moveaxis(tab.picture(), -1, 0)
    return ((red > 150) & (green < 80) & (blue < 80)).sum() > 100


def head_yaw(stream):
    """Degrees to the character's left."""
    x, _, z = Rotation.from_quat(stream.newest().world_rotations()[0, JOINT["head"]]).apply(
        [0, 0, 1]
    )
    return math.degrees(math.atan2(x, z))


def click_picture(tab, across, down):
    box = tab.page.locator("canvas").bounding_box()
    tab.page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])


def test_it_says_what_it_is_and_every_control_has_a_name(tab):
    expect(tab.page).to_have_title("cospeech")
    expect(tab.page.get_by_text("Real-time gestures from speech")).to_be_visible()
    tab.shows_state("Live")
    expect(tab.button("wave")).to_be_enabled()
    tree = tab.page.context.new_cdp_session(tab.page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "combobox", "textbox", "slider", "radio", "radiogroup", "Canvas"}
    controls = [node for node in tree if node.get("role", {}).get("value") in roles]
    assert len(controls) > 65
    assert [node["role"] for node in controls if not node["name"]["value"]] == []


def test_the_tab_key_reaches_every_control(tab):
    reached = set()
    for _ in range(25):
        tab.page.keyboard.press("Tab")
        reached.add(tab.page.evaluate("document.activeElement.closest('[id]')?.id"))
    wanted = """[...document.querySelectorAll('button, select, input, canvas, summary')]
        .filter(each => each.checkVisibility() && !each.disabled)
        .map(each => each.closest('[id]').id)"""
    assert set(tab.page.evaluate(wanted)) <= reached


def test_the_tour_speaks_listens_thinks_and_answers(tab, stream, agent):
    turns = json.loads(TOUR.with_suffix(".json").read_bytes())
    tab.button("Play the tour").press("Enter")
    expect(tab.button("Stop")).to_be_focused()
    until(tab.is_sounding)
    expect(tab.page.locator("#caption")).to_contain_text("Visitor:")
    heard_from = len(stream.poses)
    until(tab.is_sounding)
    until(lambda: agent()["thinking"])
    listening = np.array([pose.face for pose in stream.poses[heard_from:]])
    assert np.median(listening[:, SHAPE["cheekSquintLeft"]]) > 0.1  # the attentive face
    assert np.median(listening[:, SHAPE["jawOpen"]]) < 0.01
    until(lambda: "one" in stream.gestures())
    assert not agent()["thinking"]
    tags = [text[1:-1] for turn in turns for text, *_ in turn["words"] if text.startswith("[")]
    assert stream.gestures()[: tags.index("one") + 1] == tags[: tags.index("one") + 1]
    assert "Welcome to cospeech." in tab.captions()
    assert not [caption for caption in tab.captions() if "[" in caption]

    tab.button("Stop").press("Enter")
    until(lambda: stream.of_type("ended")[-1].reason == "interrupted")
    until(tab.is_silent)
    expect(tab.page.locator("#caption")).to_have_text("")
    expect(tab.button("Replay the tour")).to_be_focused()


def test_a_typed_line_is_said_with_its_tags_and_captions(studio, tab, stream):
    if not studio.voice:
        pytest.skip("needs Piper, and its voice from huggingface.co")
    tab.field("A line to say").fill("Well, it is a fine [bow] <b>morning</b> for a walk.")
    tab.field("A line to say").press("Enter")
    until(tab.is_sounding)
    until(lambda: stream.of_type("ended"))
    assert stream.gestures() == ["bow"]
    (stroke,), words = stream.of_type("gesture"), stream.of_type("word")
    assert abs(stroke.frame - next(w.frame for w in words if "morning" in w.text)) <= 2
    assert any("<b>morning</b>" in caption for caption in tab.captions())

    tab.field("A line to say").fill("[nod]")
    tab.button("Say it").click()
    until(lambda: stream.gestures() == ["bow", "nod"])


@pytest.mark.parametrize("dropped", [True, False])
def test_a_sound_file_is_said_aloud(tab, stream, speech_file, dropped):
    tab.drop(speech_file) if dropped else tab.choose("Sound file", speech_file)
    until(tab.is_sounding)
    (ended,), (started,) = until(lambda: stream.of_type("ended")), stream.of_type("started")
    skipped = sum(stall.seconds for stall in stream.of_type("stalled"))
    assert ended.reason == "finished"
    assert (ended.frame - started.frame) / FPS == pytest.approx(3, abs=0.1 + skipped)
    expect(tab.button("Stop")).to_be_hidden()


def test_sound_and_motion_are_within_50_ms(tab, stream, voice, tmp_path):
    audio = voice[int(1.5 * RATE) : int(6.5 * RATE)]
    path = write_wav(tmp_path / "speech.wav", to_int16(audio))
    tab.page.mouse.click(1, 1)  # A browser plays sound only after a click.

    def play():
        stream.events.clear()
        tab.drop(path)
        return until(lambda: stream.of_type("started"))[0].frame

    assert abs(lead_of_motion(tab, stream, audio, play)) < 0.05


def test_the_microphone_is_the_characters_voice_or_its_partner(tab, stream, agent):
    microphone = tab.button("Microphone")
    microphone.click()
    tells(tab, "blocks the microphone")

    tab.page.context.grant_permissions(["microphone"])
    microphone.press("Space")
    expect(microphone).to_have_attribute("aria-pressed", "true")
    until(lambda: agent()["voice"] and stream.poses[-1].face[SHAPE["jawOpen"]] > 0.15)
    assert tab.is_silent()  # or it would howl

    tab.field("What the microphone is").select_option(label="It listens to me")
    until(lambda: agent()["level_db"] < -80 and not agent()["queued_seconds"] > 0.2)
    stream.goes_on(15)
    first = len(stream.poses)
    stream.goes_on(45)
    until(lambda: stream.poses[-1].face[SHAPE["cheekSquintLeft"]] > 0.15)
    assert max(pose.face[SHAPE["jawOpen"]] for pose in stream.poses[first:]) < 0.02

    microphone.click()
    expect(microphone).to_have_attribute("aria-pressed", "false")
    assert tab.page.evaluate("probes.microphones.map(track => track.readyState)") == ["ended"]


def test_each_gesture_has_a_button_and_a_description(studio, tab, stream):
    buttons = tab.page.get_by_role("toolbar", name="Gestures").get_by_role("button")
    names = [text.replace(" ", "_") for text in buttons.all_inner_texts()]
    assert sorted(names) == sorted(studio.client.status()["gestures"])
    tab.button("thumbs up").click()
    expect(tab.page.locator("#gesture-help")).to_contain_text("[thumbs_up] Thumb up")
    until(lambda: stream.gestures() == ["thumbs_up"])
    tab.page.keyboard.press("ArrowLeft")
    tab.page.keyboard.press("Enter")
    until(lambda: stream.gestures() == ["thumbs_up", names[names.index("thumbs_up") - 1]])


def test_style_intensity_and_posture_reach_the_engine_and_follow_it(studio, tab, agent):
    expect(tab.field("Style")).to_have_value("calm")  # from the engine's settings
    tab.field("Style").select_option("lively")
    tab.field("Intensity").press("ArrowRight")
    until(lambda: (agent()["style"], agent()["intensity"]) == ("lively", 1.1))
    tab.field("Standing").press("ArrowRight")
    until(lambda: agent()["posture"] == "seated")
    until(lambda: studio.stream.newest().root[0, 1] < 0.65)
    studio.stream.goes_on(45)
    until(tab.frames_the_upper_body)

    studio.client.set_style({"calm": 0.5, "natural": 0.5}, 0.4)
    studio.client.posture("standing")
    expect(tab.field("Style")).to_have_value("calm=0.5,natural=0.5")
    expect(tab.field("Intensity")).to_have_value("0.4")
    expect(tab.field("Standing")).to_be_checked()
    studio.client.set_style()


def test_a_click_or_a_key_makes_it_look_or_point(tab, stream):
    click_picture(tab, 0.95, 0.2)  # The picture's right is the character's left.
    until(lambda: head_yaw(stream) > 25)
    for key in ["ArrowLeft"] * 13 + ["Enter"]:
        tab.page.keyboard.press(key)
    until(lambda: head_yaw(stream) < -25)
    tab.button("Reset the view").click()
    until(lambda: abs(head_yaw(stream)) < 10)

    tab.field("Point").check()
    for across, side in ((0.97, "left"), (0.03, "right")):
        click_picture(tab, across, 0.25)
        wrist, outwards = JOINT[side + "Hand"], np.sign(across - 0.5)
        until(lambda w=wrist, o=outwards: o * stream.newest().positions()[0, w, 0] > 0.38)
        # It is drawn on the side that was clicked.
        until(lambda s=side: tab.outline()[2] > 0.68 if s == "left" else tab.outline()[0] < 0.32)
    assert stream.gestures()[0] == "point"
    tab.field("Look").check()


def test_the_camera_cannot_get_lost(tab, stream):
    mouse = tab.page.mouse
    until(tab.frames_the_upper_body)
    for button, wheel, (x, y) in [
        ("left", 9000, (440, 5)),
        ("right", -9000, (5, 515)),
        ("left", 0, (5, 515)),
    ]:
        mouse.move(220, 150)
        mouse.wheel(0, wheel)
        mouse.down(button=button)
        mouse.move(x, y, steps=3)
        mouse.up(button=button)
        left, top, right, bottom = tab.outline()
        assert left < 0.5 < right and top < 0.5 < bottom
    assert abs(head_yaw(stream)) < 15  # A drag is no click.
    assert not tab.frames_the_upper_body()
    tab.button("Reset the view").click()
    until(tab.frames_the_upper_body)
    for _ in range(8):
        tab.page.keyboard.press("-")
    until(lambda: tab.outline()[3] < 1)  # The feet are in.


@pytest.mark.parametrize("scale", [0.05, 100])
def test_an_avatar_of_any_size_is_shown_framed_and_fitted(tab, agent, stream, tmp_path, scale):
    path = red_avatar(tmp_path / f"{MARKUP}.glb", scale)
    tab.drop(path) if scale < 1 else tab.choose("Open a VRM or GLB avatar", path)
    tab.shows_avatar(path.name)
    until(lambda: tab.frames_the_upper_body() and shows_red(tab))
    assert agent()["body"]
    expect(tab.page.locator("#avatar-help")).to_contain_text("Or drop")  # and no warning
    click_picture(tab, 0.95, 0.2)
    until(lambda: 25 < head_yaw(stream) < 60)

    tab.field("Avatar").select_option(label="Mannequin")
    until(lambda: not agent()["body"] and not shows_red(tab))


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_is_taken_and_what_it_lacks_is_said(tab, agent, tmp_path, version):
    figure = rigs.character(axes=None if version else Rotation.from_euler("y", np.pi))
    (path := tmp_path / "bones.vrm").write_bytes(rigs.glb_bytes(figure, rigs.opaque, vrm=version))
    tab.drop(path)
    tab.shows_avatar("bones.vrm")
    expect(tab.page.locator("#avatar-help")).to_contain_text("lips will stay still")
    assert agent()["body"]


def test_a_real_avatar_is_framed(tab, shared):
    tab.choose("Open a VRM or GLB avatar", shared / "data/avatars/human-female.glb")
    tab.shows_avatar("human-female.glb")
    until(tab.frames_the_upper_body)


def test_bad_files_get_a_message_and_change_nothing(tab, stream, speech_file, tmp_path):
    def changed(edit):
        (path := tmp_path / "edited").write_bytes(mannequin_glb())
        edit((glb := read_glb(path)).document)
        glb.write(path)
        return path.read_bytes()

    def only_a_prop(document):
        document["nodes"], document["scenes"] = [{"name": "box"}], [{"nodes": [0]}]
        del document["skins"], document["meshes"]

    def with_a_picture_elsewhere(document):
        document["images"], document["textures"] = [{"uri": "/elsewhere.png"}], [{"source": 0}]
        document["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": 0}

    long_sound = write_wav(tmp_path / "long", np.zeros(301 * RATE, "<i2")).read_bytes()
    for name, content, message in [
        (f"{MARKUP}.txt", b"words", "holds no sound"),
        ("empty.wav", b"", "holds no sound"),
        ("long.wav", long_sound, "up to 5 minutes"),
        ("man.fbx", b"Kaydara FBX Binary", "not a VRM or GLB"),
        ("cut.vrm", mannequin_glb()[:5000], "damaged or cut short"),
        ("box.glb", changed(only_a_prop), "bone"),
    ]:
        (tmp_path / name).write_bytes(content)
        if len(content) > 10**6:
            tab.choose("Sound file", tmp_path / name)
        else:
            tab.drop(tmp_path / name)
        tells(tab, name, message)
    tab.drop(speech_file, speech_file)
    tells(tab, "at a time")
    tab.shows_avatar("Mannequin")
    until(tab.frames_the_upper_body)
    assert not stream.of_type("started")

    (apart := tmp_path / "apart.glb").write_bytes(changed(with_a_picture_elsewhere))
    tab.drop(apart)
    expect(tab.page.locator("#avatar-help")).to_contain_text("textures are in other files")
    assert not [url for url in tab.requests if url.endswith(("elsewhere.png", "/x"))]


def test_the_download_is_what_was_just_seen(tab, stream, tmp_path):
    tab.drop(red_avatar(tmp_path / "red.glb"))
    tab.shows_avatar("red.glb")
    tab.button("wave").click()
    (stroke,) = until(lambda: stream.of_type("gesture"))
    stream.goes_on(5 * FPS)
    on_avatar = tab.download("Gesture: wave", "GLB", tmp_path)
    found = rigs.glb_positions(on_avatar)
    assert "plate" in found
    count, seen = len(found["hips"]), [p for p in stream.poses if abs(p.frame - stroke.frame) < 300]
    assert 3.5 * FPS < count < 6 * FPS
    # Some stretch of the engine's stream, with the stroke in it, must be the file's motion.
    wanted = rigs.motion_positions(Motion.of(seen))["rightHand"]
    other = rigs.motion_positions(Motion.of(seen))["leftHand"]
    errors = [
        np.median(np.abs(wanted[at : at + count] - found["rightHand"]))
        + np.median(np.abs(other[at : at + count] - found["leftHand"]))
        for at in range(len(seen) - count)
    ]
    first = seen[np.argmin(errors)].frame
    assert min(errors) < 1e-3 and first < stroke.frame < first + count
    tracks = read_glb(on_avatar).document["animations"][0]["channels"]
    assert "weights" in [track["target"]["path"] for track in tracks]

    assert len(read_bvh(tab.download("Gesture: wave", "BVH", tmp_path)).values) == count
    vrma = read_glb(tab.download("Last 10 seconds", "VRMA", tmp_path)).document
    assert "VRMC_vrm_animation" in vrma["extensions"]
    times = vrma["accessors"][vrma["animations"][0]["samplers"][0]["input"]]
    assert 5 < times["max"][0] <= 10


def test_another_agent_can_be_chosen_and_names_and_words_stay_text(studio, tab, agent, voice):
    with studio.engine.client(MARKUP) as other:
        other.create()
        tab.field("Agent").select_option(label=MARKUP)
        tab.field("Seated").check()
        until(lambda: agent(MARKUP)["posture"] == "seated")
        assert agent()["posture"] == "standing"
        other.say(voice[:RATE], RATE, [("<script>alert(1)</script>", 0.1, 0.5)])
        until(lambda: any("script" in caption for caption in tab.captions()))
        other.remove()
    tab.shows_state("No such agent", f"no agent named {MARKUP}")
    assert tab.page.locator("main :is(img, script)").count() == 0
    tab.field("Agent").select_option("default")
    tab.shows_state("Live")


@pytest.mark.parametrize("size", [(320, 568), (390, 760), (740, 360)])
def test_on_a_phone_nothing_covers_the_character(tab, size, speech_file, tmp_path):
    tab.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    (bad := tmp_path / "notes.txt").write_text("words")
    tab.drop(speech_file)
    expect(tab.button("Stop")).to_be_visible()
    tab.drop(bad)
    expect(tab.notice).to_be_in_viewport()
    tab.button("Download").scroll_into_view_if_needed()
    until(tab.frames_the_upper_body)
    expect(tab.page.locator("canvas")).to_be_in_viewport(ratio=1)
    on_top = """() => {
      const { x, y, width, height } = document.querySelector("canvas").getBoundingClientRect();
      const shares = [0.01, 0.2, 0.4, 0.6, 0.8, 0.99];
      const at = (across, down) => document.elementFromPoint(x + across * width, y + down * height);
      return [height, ...new Set(shares.flatMap(a => shares.map(d => at(a, d).tagName)))];
    }"""
    height, *elements = tab.page.evaluate(on_top)
    assert elements == ["CANVAS"] and height > size[1] / 3
    sideways = (
        "[...document.querySelectorAll('html, .controls')].map(e => e.scrollWidth - e.clientWidth)"
    )
    assert tab.page.evaluate(sideways) == [0, 0]
    tells(tab, "notes.txt")
