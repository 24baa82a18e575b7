import pytest

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.speech.features import first_sample
from paper_speech.stand_ins import tiny_encoder, tiny_vectors


@pytest.fixture(scope="session")
def speech():
    """Two windows of speech."""
    return read_audio(SAMPLE)[: first_sample(240)]


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("wavlm"), width=256)  # wide enough for int8


@pytest.fixture(scope="session")
def hearing_folder(tmp_path_factory, encoder_folder):
    from cospeech_exporter.hearing import write_hearing

    root = tmp_path_factory.mktemp("hearing")
    write_hearing(root / "hearing", tiny_vectors(root / "words.vec"), str(encoder_folder))
    return root / "hearing"
