import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from cospeech.errors import UserError
from cospeech.speech.paper import PaperHearing
from cospeech.speech.paper.encoder import WINDOW_SAMPLES, SpeechEncoder
from cospeech_exporter import speech_encoder
from cospeech_exporter.hearing import write_hearing
from cospeech_exporter.speech_encoder import encoder_graph, load_encoder
from paper_speech.stand_ins import tiny_vectors


@pytest.fixture
def copy(hearing_folder, tmp_path):
    return shutil.copytree(hearing_folder, tmp_path / "copy")


def relative_error(graph, model, speech):
    """On the window that export did not check."""
    audio = speech[WINDOW_SAMPLES:] / speech.std()
    with torch.no_grad():
        expected = model(torch.from_numpy(audio)[None]).last_hidden_state[0].numpy()
    return np.linalg.norm(SpeechEncoder(graph).states(audio) - expected) / np.linalg.norm(expected)


def test_wavlm_in_int8_matches_pytorch(hearing_folder, encoder_folder, speech):
    model = transformers.WavLMModel.from_pretrained(encoder_folder)
    assert relative_error(hearing_folder / "encoder.onnx", model, speech) < 0.01
    stated = json.loads((hearing_folder / "hearing.json").read_text())["encoder"]
    assert stated["precision"] == "int8" and 1e-5 < stated["error"] < 0.01
    assert b"site-packages" not in (hearing_folder / "encoder.onnx").read_bytes()


def test_the_encoder_stays_float32_where_int8_harms_it(encoder_folder, speech, monkeypatch, caplog):
    monkeypatch.setitem(speech_encoder.TOLERANCES, "int8", 1e-6)
    model = load_encoder(str(encoder_folder))
    graph, stated = encoder_graph(model)
    assert stated["precision"] == "float32" and "not using int8" in caplog.text
    assert relative_error(graph, model, speech) < 1e-4


def test_trained_weights_survive_int8(speech):
    from huggingface_hub import hf_hub_download

    name = "facebook/wav2vec2-base-960h"
    try:
        hf_hub_download(name, "model.safetensors")
    except OSError:
        pytest.skip(f"cannot download {name}")
    model = load_encoder(name)
    model.encoder.layers = model.encoder.layers[:3]  # to keep the export short
    graph, stated = encoder_graph(model)
    assert (stated["width"], stated["precision"]) == (768, "int8")
    assert relative_error(graph, model, speech) < 0.05


def test_the_engine_needs_no_training_library(hearing_folder):
    script = (
        "import sys, pathlib, numpy; from cospeech.speech.paper import PaperHearing;"
        "hearing = PaperHearing(pathlib.Path(sys.argv[1])); hearing.word_track();"
        "hearing.extractor().extract(numpy.zeros(1600, 'f'), 0); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, hearing_folder], text=True)
    assert not {"torch", "transformers", "scipy", "onnx", "fasttext"} & set(modules.split())


def test_the_encoder_loads_late_and_once(copy):
    hearing = PaperHearing(copy)
    content = (copy / "encoder.onnx").read_bytes()
    (copy / "encoder.onnx").write_bytes(content[::-1])
    with pytest.raises(UserError, match="checksum differs"):
        hearing.extractor()
    (copy / "encoder.onnx").write_bytes(content)
    first = hearing.extractor()
    (copy / "encoder.onnx").unlink()
    audio = np.linspace(-1, 1, 1600, dtype=np.float32)
    np.testing.assert_array_equal(first.extract(audio, 0), hearing.extractor().extract(audio, 0))


@pytest.mark.parametrize("name", ["hearing.json", "encoder.onnx", "word_vectors.npy"])
def test_a_damaged_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:50])
    with pytest.raises(UserError, match=f"{name} is damaged"):
        PaperHearing(copy)
    (copy / name).unlink()
    with pytest.raises(UserError, match=f"cannot read .*{name}"):
        PaperHearing(copy)


def test_blank_vectors_are_refused(copy):
    (copy / "word_keys.npy").write_bytes(bytes((copy / "word_keys.npy").stat().st_size))
    with pytest.raises(UserError, match=r"vectors in .* are damaged"):
        PaperHearing(copy).word_track()


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "hearing.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="upgrade cospeech"):
        PaperHearing(copy)


def test_a_failed_write_leaves_nothing(tmp_path, encoder_folder):
    out, words = tmp_path / "out" / "hearing", tmp_path / "words.vec"
    with pytest.raises(UserError, match="no file"):
        write_hearing(out, words, str(encoder_folder))
    with pytest.raises(UserError, match="not empty"):
        write_hearing(tmp_path, tiny_vectors(words), str(encoder_folder))
    words.write_text("not vectors")
    with pytest.raises(UserError, match="not a whole fastText"):
        write_hearing(out, words, str(encoder_folder))
    assert not any(out.parent.iterdir())


def test_unfit_encoders_are_refused(tmp_path, encoder_folder):
    with pytest.raises(UserError, match="cannot load"):
        load_encoder(str(tmp_path))
    config = transformers.BertConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=4)
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="waveform"):
        load_encoder(str(tmp_path))
    shutil.copy(encoder_folder / "config.json", tmp_path)
    safetensors.torch.save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="lacks weights"):
        load_encoder(str(tmp_path))


def test_pickled_code_is_not_run(tmp_path, encoder_folder):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    shutil.copy(encoder_folder / "config.json", tmp_path)
    torch.save({"weight": Touch()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="cannot load"):
        load_encoder(str(tmp_path))
    assert not (tmp_path / "ran").exists()
