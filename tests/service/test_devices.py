"""Choosing a microphone from a list like Windows', where each host API lists every device."""

import pytest

from cospeech import UserError
from cospeech.audio.devices import Microphone, describe_devices

APIS = ["MME", "Windows DirectSound", "Windows WASAPI"]
NAMES = ["Headset (USB Audio)", "Microphone Array (Realtek High Definition Audio)", "Headset"]


@pytest.fixture
def opened(monkeypatch):
    """Gives sounddevice that list, and collects the (name, host API) of each device opened."""
    try:
        import sounddevice
    except OSError:
        pytest.skip("needs PortAudio")
    # MME cuts names to 31 characters.
    listed = [(name[:31] if api == "MME" else name, api) for api in APIS for name in NAMES]
    common = {"max_input_channels": 2, "max_output_channels": 0, "default_samplerate": 48000}
    devices = [
        {"index": index, "name": name, "hostapi": APIS.index(api), **common}
        for index, (name, api) in enumerate(listed)
    ]
    found = []

    def query_devices(device=None, kind=None):
        if isinstance(device, str):
            device = sounddevice._get_device_id(device, kind, raise_on_error=True)
        return devices[device or 0] if kind or device is not None else devices

    class Stream:
        def __init__(self, device, **_):
            found.append(listed[device])

        start = close = lambda self: None

    monkeypatch.setattr(sounddevice, "query_devices", query_devices)
    monkeypatch.setattr(sounddevice, "query_hostapis", lambda index: {"name": APIS[index]})
    monkeypatch.setattr(sounddevice, "InputStream", Stream)
    return found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("usb", (NAMES[0], "MME")),
        ("headset", (NAMES[2], "MME")),  # the whole of one name, and part of another
        ("array realtek", (NAMES[1][:31], "MME")),
        (NAMES[1], (NAMES[1], "Windows DirectSound")),
        ("usb wasapi", (NAMES[0], "Windows WASAPI")),
    ],
)
def test_a_name_finds_one_microphone(opened, name, expected):
    with Microphone(name, print):
        assert opened == [expected]


@pytest.mark.parametrize(("name", "cause"), [("head", "several"), ("nope", "no input")])
def test_a_name_that_does_not_find_one_lists_each_microphone_once(opened, name, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        Microphone(name, print)
    assert sorted(str(refusal.value).partition("from: ")[2].split(", ")) == sorted(NAMES)
    assert describe_devices().count("USB") == 1
