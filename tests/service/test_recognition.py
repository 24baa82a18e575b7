import io
import logging
import subprocess
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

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


def archive(name, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as files:
        files.writestr(name, "weights")
    return content.getvalue()


def corrupt_archive(compression):
    """Its index is whole, and its compressed bytes are not."""
    name = "small-0.1/am/final.mdl"
    content, start = archive(name, compression), 30 + len(name)  # after the file's header
    return content[:start] + b"\x07\x00\x05\x00\xff\xff" + content[start + 6 :]


BAD_DOWNLOADS = {
    "missing": None,
    "a web page": b"<html>sign in</html>",
    "another folder": archive("other/file"),
    "no model": archive("small-0.1/README"),
    "cut short": archive("small-0.1/am/final.mdl")[:-30],
    "corrupt deflate": corrupt_archive(zipfile.ZIP_DEFLATED),
    "corrupt lzma": corrupt_archive(zipfile.ZIP_LZMA),
}


def test_the_model_is_downloaded_once_with_a_progress_bar(website, capsys):
    website.pages["/small-0.1.zip"] = archive("small-0.1/am/final.mdl")
    folder = find_model(url=website.url)
    assert (folder / "am" / "final.mdl").read_text() == "weights"
    assert "100%" in capsys.readouterr().err
    assert find_model(url=website.url) == folder, "the page is gone, so this is the cache"


@pytest.mark.parametrize("page", BAD_DOWNLOADS.values(), ids=BAD_DOWNLOADS)
def test_a_failed_download_is_one_line_and_leaves_nothing(website, page, tmp_path, caplog):
    website.pages["/small-0.1.zip"] = page
    assert find_model(url=website.url) is None
    [message] = caplog.messages
    assert "cannot download" in message
    assert not list(tmp_path.glob("cospeech/*"))


def test_a_cached_folder_with_no_model_is_downloaded_again(website, tmp_path):
    cached = tmp_path / "cospeech" / "small-0.1"
    cached.mkdir(parents=True)
    (cached / "README").write_text("what an earlier download left")
    assert find_model(url=website.url) is None
    website.pages["/small-0.1.zip"] = archive("small-0.1/am/final.mdl")
    assert find_model(url=website.url) == cached
    assert [path.name for path in cached.rglob("*")] == ["am", "final.mdl"]


def test_two_engines_may_download_at_once(website, tmp_path, monkeypatch):
    website.pages["/small-0.1.zip"] = archive("small-0.1/am/final.mdl")
    extract = zipfile.ZipFile.extractall

    def extract_second(files, folder):
        extract(files, tmp_path / "cospeech")  # The other engine finishes first.
        extract(files, folder)

    monkeypatch.setattr(zipfile.ZipFile, "extractall", extract_second)
    assert find_model(url=website.url) == tmp_path / "cospeech" / "small-0.1"


def test_a_model_loads_from_a_path_that_is_not_ascii(vosk_model, korean, tmp_path, monkeypatch):
    import vosk

    folder, load, before = tmp_path / "José" / "모델", vosk.Model, Path.cwd()
    folder.parent.mkdir()
    folder.symlink_to(vosk_model)
    expected = recognise([korean], vosk_model)
    # On Windows, Vosk's UTF-8 bytes are read in the system's code page.
    monkeypatch.setattr(vosk, "Model", lambda path: load(path.encode().decode("latin-1")))
    assert recognise([korean], folder) == expected != []
    assert Path.cwd() == before


@pytest.mark.parametrize("page", ["missing", "corrupt deflate"])
def test_without_a_model_the_engine_runs_on_the_audio_alone(website, speech, page):
    website.pages["/small-0.1.zip"] = BAD_DOWNLOADS[page]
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
    monkeypatch.setattr("cospeech.service.listeners._STALE_SECONDS", 60)  # for a busy machine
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


@pytest.fixture
def kill_while_loading(monkeypatch):
    """Kills the first `count` recognisers as they start, and gives a list of all that started."""
    monkeypatch.setattr("cospeech.service.child._RESTART_SECONDS", 0.001)
    started, start = [], subprocess.Popen

    def arrange(count):
        def start_and_kill(*arguments, **options):
            started.append(start(*arguments, **options))
            if len(started) <= count:
                started[-1].kill()
            return started[-1]

        monkeypatch.setattr(subprocess, "Popen", start_and_kill)
        return started

    return arrange


@pytest.mark.parametrize(("kills", "state", "starts"), [(2, "running", 3), (99, "off", 5)])
def test_a_recogniser_killed_while_it_loads_is_started_again_but_not_for_ever(
    vosk_model, kill_while_loading, kills, state, starts
):
    started = kill_while_loading(kills)
    with closing(recognition.Recognition(config(vosk_model=vosk_model))) as recogniser:
        until(lambda: recogniser.state != "starting")
        assert (recogniser.state, len(started)) == (state, starts)
