import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from cospeech.assets import SAMPLE
from cospeech.audio.files import write_wav
from cospeech.face import lips
from cospeech.face.lips_shapes import VISEMES
from cospeech.onnx_session import cpu_session
from cospeech.speech.features import sliding
from cospeech.speech.transcripts import read_words
from cospeech_training.lips import train as training
from cospeech_training.lips.__main__ import main
from cospeech_training.lips.articulation import viseme_track
from cospeech_training.lips.espeak import Espeak
from cospeech_training.lips.evaluate import SCHEDULES, Speaker, share_greater, speech_figures
from cospeech_training.lips.examples import Examples
from cospeech_training.lips.network import Network, decisive, export, mel_filters
from cospeech_training.lips.phones import Phone, read_phones, timed_recordings, write_phones

JAW_PAIRS = "jaw wider in open vowels than in p, b, m, % of pairs"


@pytest.fixture(scope="module")
def aligned(tmp_path_factory, voice):
    """The demo, aligned from a corpus that also has a recording whose text cannot be used."""
    source, out = tmp_path_factory.mktemp("corpus"), tmp_path_factory.mktemp("aligned")
    words = read_words(SAMPLE.with_suffix(".tsv"), len(voice) / 16000)
    text = " ".join(word.text.strip(".,!?") for word in words if "[" not in word.text)
    for name in "good", "unknown":
        write_wav(source / "reader" / f"{name}.wav", voice)
    (source / "reader" / "1.trans.txt").write_text(f"good {text}\nunknown XQZZY\n")
    main(["align", str(source), str(out)])
    return out


def figures(folder, mode):
    paths, speaker = timed_recordings(folder), Speaker()
    faces = [speaker.face(path, SCHEDULES[mode]) for path in paths]
    return speech_figures(faces, [read_phones(path) for path in paths])


def test_aligning_keeps_the_recordings_that_it_can_time(aligned, voice):
    [path] = timed_recordings(aligned)
    assert path.relative_to(aligned) == Path("reader/good.wav")
    starts = np.array([phone.start for phone in read_phones(path)])
    words = read_words(SAMPLE.with_suffix(".tsv"), len(voice) / 16000)
    assert np.median([np.abs(starts - word.start).min() for word in words]) < 0.02


@pytest.mark.parametrize("mode", SCHEDULES)
def test_the_shipped_lips_follow_the_demo(aligned, mode):
    measured = figures(aligned, mode)
    assert measured[JAW_PAIRS] > 90
    assert measured["lips rounder in oo, w, oh, % of pairs"] > 85
    assert measured["lip further in for f, v, % of pairs"] > 85
    assert abs(measured["delay, ms"]) < 25


@pytest.mark.parametrize(("mode", "target"), [("known ahead", 95), ("live", 88)])
def test_the_shipped_lips_follow_a_real_voice(shared, mode, target):
    measured = figures(shared / "data" / "beat2", mode)
    assert measured[JAW_PAIRS] > target
    assert measured["shut in pauses, % of frames"] > 95


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_the_shipped_lips_follow_languages_that_they_never_heard(tmp_path):
    lines = {
        "el": "Η μαμά μου πήγε με το βαπόρι στην Πάρο, που φυσάει πολύ.",  # noqa: RUF001
        "ro": "Mama pune apa pe masa, după ce a fugit bunicul cu vaporul.",
    }
    espeak = Espeak()
    for language, text in lines.items():
        audio, phones = espeak.say(text, language)
        write_wav(tmp_path / f"{language}.wav", audio)
        write_phones(tmp_path / f"{language}.wav", phones)
    measured = figures(tmp_path, "known ahead")
    assert measured[JAW_PAIRS] > 95 and measured["lips closed in p, b, m, %"] > 70
    assert measured["lips rounder in oo, w, oh, % of pairs"] > 85


def test_the_figures_notice_lips_that_are_late(aligned):
    [path] = timed_recordings(aligned)
    face, phones = Speaker().face(path, SCHEDULES["known ahead"]), [read_phones(path)]
    on_time, late = (speech_figures([np.roll(face, by, 0)], phones) for by in (0, 3))
    assert late["delay, ms"] - on_time["delay, ms"] == pytest.approx(100, abs=4)
    assert late[JAW_PAIRS] < on_time[JAW_PAIRS] - 10
    assert share_greater(np.array([1, 2]), np.array([0, 2])) == 50


def test_targets_close_fully_and_round_early():
    phones = [Phone(0.2, 0.3, "S"), Phone(0.3, 0.5, "UW1"), Phone(0.5, 0.56, "M")]
    track = dict(zip(VISEMES, viseme_track([*phones, Phone(0.56, 0.8, "AA")], 120).T, strict=True))
    assert track["PP"][53] > 0.85 and track["aa"][68] > 0.9
    assert track["U"][26] > 0.25
    assert track["sil"][0] > 0.9 and track["sil"][100] > 0.99


def test_a_stopped_run_resumes_exactly(aligned, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_BATCH", 4)
    monkeypatch.setattr(training, "_SAVE_EVERY", 1)
    examples = Examples(timed_recordings(aligned), 2, None)
    whole = training.train(examples, tmp_path / "whole.pt", 3)
    batches = iter([examples.batch])
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(examples, "batch", lambda *arguments: next(batches)(*arguments))
        training.train(examples, tmp_path / "parts.pt", 3)
    assert torch.load(tmp_path / "parts.pt")["done"] == 1
    resumed = training.train(examples, tmp_path / "parts.pt", 3)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_the_graph_computes_what_the_network_does(tmp_path, monkeypatch, voice):
    torch.manual_seed(0)
    network = Network()
    export(network, tmp_path / "lips.onnx")
    monkeypatch.setattr(lips, "load_network", lambda: cpu_session(tmp_path / "lips.onnx"))
    spans = voice[16000:][: 14 * lips.SPAN].reshape(7, 2, lips.SPAN)
    weights, memory = lips.hear_visemes(spans, np.zeros((2, 2, lips.MEMORY_SIZE), "f"))
    power = lips.spectra(sliding(spans, lips.WINDOW, lips.WINDOW_HOP)) ** 2 @ mel_filters()
    with torch.no_grad():
        logits, _, expected = decisive(network)(torch.from_numpy(power), torch.zeros(memory.shape))
    np.testing.assert_allclose(memory, expected, atol=5e-3)
    shares = weights / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(shares.reshape(logits.shape), logits.softmax(1), atol=1e-3)


def test_a_folder_without_timed_phones_is_refused(tmp_path, voice):
    write_wav(tmp_path / "a.wav", voice[:1600])
    with pytest.raises(SystemExit, match="no WAV file with a TextGrid"):
        main(["evaluate", str(tmp_path)])
    (tmp_path / "a.TextGrid").write_text("not a TextGrid")
    with pytest.raises(SystemExit, match="no readable tier"):
        main(["evaluate", str(tmp_path)])
