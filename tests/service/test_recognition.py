import io
import logging
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import psutil
import pytest

from cospeech import Engine, UserError
from cospeech.service import recognition
from cospeech.speech.recogniser import Listener, find_model, load_model, recognise
from service.harness import RATE, Witness, config, take, until


@pytest.fixture(scope="module")
def loaded(vosk_model):
    return load_model(vosk_model)


def test_words_are_causal_and_the_same_for_any_chunking(vosk_model, loaded, korean):
    words = recognise(np.array_split(korean, 37), vosk_model)
    assert len(words) >= 2
    # The audio up to a word's time is enough to reveal it, and later audio never revises it.
    end = round(words[1].start * RATE)
    early = Listener(loaded).hear(korean[:end], end)
    assert early == [word for word in words if word.start <= words[1].start]
    assert words[1] not in Listener(loaded).hear(korean[: end - 1], end - 1)


def test_a_guess_that_is_revised_is_never_given_out(loaded):
    class Script:
        guesses = iter(["", "yellow", "yellow", "hello", "hello there", "hello there", "oh there"])

        def AcceptWaveform(self, _):
            self.guess = next(self.guesses, None)
            return self.guess is None

        def PartialResult(self):
            return f'{{"partial": "{self.guess}"}}'

        def Result(self):
            return '{"text": "oh there you"}'

    listener = Listener(loaded)
    listener._vosk = Script()
    words = listener.hear(np.zeros(RATE, np.float32), RATE)
    assert [(w.text, w.start) for w in words] == [("hello", 0.72), ("there", 0.84), ("you", 0.96)]


@pytest.fixture
def website(tmp_path, monkeypatch):
    """Serves `pages`, and gives the test an empty cache."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (page := server.pages.pop(self.path, None)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(page))
            self.end_headers()
            self.wfile.write(page)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.url = {}, f"http://127.0.0.1:{server.server_port}/small-0.1.zip"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def archive(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as files:
        files.writestr(name, "weights")
    return content.getvalue()


def test_the_model_is_downloaded_once_with_a_progress_bar(website, capsys):
    website.pages["/small-0.1.zip"] = archive("small-0.1/am/final.mdl")
    folder = find_model(url=website.url)
    assert (folder / "am" / "final.mdl").read_text() == "weights"
    assert "100%" in capsys.readouterr().err
    assert find_model(url=website.url) == folder, "the page is gone, so this is the cache"


@pytest.mark.parametrize("page", [None, b"<html>sign in</html>", archive("other/file")])
def test_a_failed_download_is_one_line_and_leaves_nothing(website, page, tmp_path, caplog):
    website.pages["/small-0.1.zip"] = page
    assert find_model(url=website.url) is None
    [message] = caplog.messages
    assert "cannot download" in message
    assert not list(tmp_path.glob("cospeech/*"))


def test_without_a_model_the_engine_runs_on_the_audio_alone(website, speech):
    settings = config(recognition=True, vosk_url=website.url)
    with Engine(settings) as engine, engine.client() as client, Witness(engine, speech):
        client.say(speech, RATE)
        until(lambda: client.status()["recognition"] == "off")


def test_a_wrong_or_damaged_model_folder_is_named(tmp_path, caplog):
    settings = config(recognition=True, vosk_model=tmp_path)
    with pytest.raises(UserError, match="holds no Vosk model"):
        Engine(settings)
    (tmp_path / "final.mdl").write_text("damaged")
    with Engine(settings) as engine, engine.client() as client:
        until(lambda: client.status()["recognition"] == "off")
    assert f"{tmp_path} is damaged" in caplog.text


def recognisers():
    children = psutil.Process().children(recursive=True)
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if recognition.__name__ in child.cmdline()]


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_a_recogniser_that_crashes_or_hangs_is_replaced(
    vosk_model, korean, speech, fault, caplog, monkeypatch
):
    monkeypatch.setattr("cospeech.service.stage._STALE_SECONDS", 60)  # for a busy machine
    caplog.set_level(logging.WARNING)
    events = []
    with (
        Engine(config(recognition=True, vosk_model=vosk_model, publish_words=True)) as engine,
        engine.client() as client,
        engine.subscriber(on_event=events.append) as poses,
        Witness(engine, speech),
    ):
        until(lambda: client.status()["recognition"] == "running")
        with monkeypatch.context() as patch:
            patch.setattr(recognition, "_HUNG_SECONDS", 0.5 if fault == "suspend" else 1000)
            getattr(recognisers()[-1], fault)()
            client.say(korean[: RATE // 2], RATE)
            until(lambda: "starting it again" in caplog.text)
        until(lambda: client.status()["recognition"] == "running")
        client.say(korean, RATE)
        until(lambda: take(poses, 3) and any(event.type == "word" for event in events))
        assert client.status()["agents"]["default"]["words"]
    until(lambda: not recognisers())
