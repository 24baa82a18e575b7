"""From a GENEA-shaped data set to a running bundle, and on from that bundle."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from cospeech.audio.files import read_audio, write_wav
from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.npz import read_npz
from cospeech.model.backends import error_of, open_backend
from cospeech.model.runtime import Model
from cospeech.offline import Speech, gesture
from cospeech.perform.schedule import LIVE
from cospeech.perform.stream import GestureStream
from cospeech.pose.humanoid import joints_named
from cospeech.pose.joint_matrices import joint_transforms
from cospeech.speech.features import first_sample
from cospeech.speech.hearing import hear
from cospeech.speech.paper.encoder import SpeechEncoder
from cospeech.speech.words import Word
from cospeech_exporter import bench
from cospeech_exporter.export import export_bundle
from cospeech_training.data import genea
from cospeech_training.data import prepare as preparing
from cospeech_training.data.prepared import Prepared
from cospeech_training.train.checkpoint import load_checkpoint
from paper_speech.stand_ins import tiny_encoder, tiny_vectors
from released.archive import unpacked
from training.streaming import poses_from_run
from training.tiny import cospeech, refusal, write_genea, write_recipe


@pytest.fixture(scope="module")
def work(tmp_path_factory, model, voice):
    work = tmp_path_factory.mktemp("paper")
    source, config = write_genea(work / "genea", model, voice), write_recipe(work, "paper")
    hearing = ["--word-vectors", tiny_vectors(work / "words.vec")]
    hearing += ["--speech-encoder", tiny_encoder(work / "encoder")]
    cospeech("prepare", source, "-o", work / "data", "--recipe", "paper", *hearing, "--workers", 2)
    job = [work / "data", "--config", config, "--steps", 6]
    cospeech("train", *job, "-o", work / "teacher")
    cospeech("distill", work / "teacher", *job, "-o", work / "student")
    cospeech("export", work / "student", "-o", work / "bundle")
    write_wav(work / "speech" / "one.wav", np.resize(voice, 100000))
    (work / "speech" / "one.tsv").write_text("0\t1\thello")
    return work


@pytest.fixture(scope="module")
def wide_bundle(work):
    checkpoint = load_checkpoint(work / "student")
    checkpoint.sizes = replace(checkpoint.sizes, width=256, feed_forward=1024)
    checkpoint.tensors = dict.fromkeys(["teacher", "student"], checkpoint.model().state_dict())
    export_bundle(checkpoint, work / "wide")
    return work / "wide"


def test_prepared_data_has_the_papers_shape(work):
    data = Prepared(work / "data")
    assert data.tokens.shape == (480, 2232)
    assert data.speech.shape == (480, 1, 40 + 64 + 4 + 32 + 1 + 302)
    assert data.speakers.argmax(1).tolist() == [3, 4]
    assert data.has_fingers.tolist() == [True, False]
    assert np.flatnonzero(data.speech[:240, 0, -2]).tolist() == list(range(90, 120))  # laughter
    values = data.tokens[:240, :744].astype("f")
    assert np.allclose(np.diff(values, axis=0), data.tokens[1:240, 744:1488], atol=0.02)


def test_run_streams_what_generate_writes(work):
    audio, words = work / "speech" / "one.wav", work / "none.tsv"
    words.touch()
    cospeech("generate", audio, "--model", work / "bundle", "--words", words, "-o", work / "a.npz")
    written = read_npz(work / "a.npz").rotations
    assert len(written) == 188
    first, streamed = poses_from_run(audio, work / "bundle", last_frame=187)
    assert np.allclose(streamed, written[first:], atol=1e-4)


def test_bvh_on_the_native_skeleton(work):
    options = ["--model", work / "bundle", "--words", work / "speech" / "one.tsv", "--native"]
    cospeech("generate", work / "speech" / "one.wav", *options, "-o", work / "native.bvh")
    bvh = read_bvh(work / "native.bvh")
    assert bvh.skeleton.joints == genea.SKELETON.joints
    assert bvh.values.shape == (188, 62 * 6)


def test_live_mode_is_refused(work):
    with pytest.raises(UserError, match="choose window"):
        GestureStream(Model(work / "bundle"), LIVE)


def test_the_teacher_extrapolates_a_style(work):
    teacher, widths = (
        Model(work / "bundle", "ddim", 1),
        Model(work / "bundle").bundle.manifest.widths,
    )
    speakers = np.zeros((4, 18), "f")
    speakers[1:, 3], speakers[1:, -1] = 1, (-1, 0, 1)
    seed, speech = np.zeros((4, 30, 2232), "f"), np.zeros((4, 150, widths["speech"]), "f")
    same_noise = [np.random.default_rng(0) for _ in speakers]
    nobody, at_0, at_1, at_2 = teacher.sample(seed, speech, speakers, same_noise)
    assert np.abs(at_1 - nobody).max() > 0.01
    assert np.allclose(at_0, nobody, atol=1e-5)
    assert np.allclose(at_2 - at_1, at_1 - nobody, atol=1e-5)


def test_distilling_from_speech_alone(work):
    options = ["--config", work / "recipe.toml", "--steps", 3, "-o", work / "from-speech"]
    cospeech("distill", work / "bundle", work / "speech", *options)
    made, source = load_checkpoint(work / "from-speech"), load_checkpoint(work / "teacher")
    name = "denoiser.to_motion.weight"
    assert torch.equal(made.tensors["teacher"][name], source.tensors["teacher"][name])
    assert not torch.equal(made.tensors["student"][name], made.tensors["teacher"][name])


def test_prepare_encodes_each_window_once(work, tmp_path, monkeypatch):
    audio = read_audio(work / "speech" / "one.wav")  # two windows, ending inside frame 188
    words, teacher = [Word("hello", 0, 1)], Model(work / "bundle", "ddpm", 3)
    stream = GestureStream(teacher, seed=preparing._seed("one"), native=True)
    windows, encode = [], SpeechEncoder.states

    def counted(encoder, window):
        windows.extend([window] if window.any() else [])  # A stream starts after a silence.
        return encode(encoder, window)

    with monkeypatch.context() as patch:
        patch.setattr(SpeechEncoder, "states", counted)
        patch.setattr(preparing, "worker_pool", ThreadPoolExecutor)
        preparing.prepare(work / "speech", tmp_path, None, work / "bundle", 3, workers=1)
    assert len(windows) == 2

    [take] = map(np.load, tmp_path.glob("takes/*.npz"))
    speech = hear(teacher.bundle.hearing, audio, words)
    assert np.array_equal(take["speech"][:, 0], speech.astype(np.float16))
    stream.set_style(teacher.bundle.speakers[take["speaker"].argmax()])
    motion = gesture(stream, Speech([audio[: first_sample(187)]], words))
    rotations, _ = joint_transforms(take["rows"])
    assert np.allclose(np.abs((rotations * motion.rotations).sum(-1)), 1, atol=1e-6)
    assert np.array_equal(take["rows"][:, :3], motion.root)


def test_the_benchmark_names_the_cpu_and_times_both_precisions(wide_bundle):
    rows = list(bench.paper(wide_bundle, "cpu", 0.05))
    assert [row.name.partition("(")[2].rstrip(")").split(",")[0] for row in rows] == [
        *3 * ["int8"],
        *3 * ["float32"],
    ]
    assert re.fullmatch(r".+, with(out)? VNNI", rows[0].note)
    assert rows[3].note == f"{rows[0].note}; cpu takes this"


def test_a_paper_teacher_teaches_a_live_model(work, tmp_path):
    teacher = ["--model", work / "bundle", "--teacher-steps", 3, "--workers", 1]
    cospeech("prepare", work / "speech", "-o", tmp_path / "data", "--recipe", "starter", *teacher)
    job = ["--config", write_recipe(tmp_path, "starter"), "--steps", 2]
    cospeech("train", tmp_path / "data", *job, "-o", tmp_path / "run")
    taught = load_checkpoint(tmp_path / "run")
    assert "live" in taught.model("teacher").modes
    assert taught.description.licence == genea.LICENCE
    data = Prepared(tmp_path / "data")
    feet = data.codec.decode(data.tokens.astype("f"), 0, 150).positions()[:, joints_named("Foot")]
    assert feet.mean(1).std(0).max() < 0.003


@pytest.mark.parametrize(
    ("layout", "hears_the_seeds_speech"), [("seed-throughout", False), ("both-throughout", True)]
)
def test_the_ablations_train(work, tmp_path, layout, hears_the_seeds_speech):
    text = (work / "recipe.toml").read_text().replace("[model]", f'[model]\nlayout = "{layout}"')
    (tmp_path / "a.toml").write_text(text)
    job = [work / "data", "--config", tmp_path / "a.toml", "--steps", 2]
    cospeech("train", *job, "-o", tmp_path / "run")
    checkpoint = load_checkpoint(tmp_path / "run")
    seed = torch.zeros(1, 30, 2232, requires_grad=True)
    speech = torch.zeros(1, 150, checkpoint.widths["speech"], requires_grad=True)
    condition = checkpoint.model("teacher").condition(seed, speech)
    assert torch.autograd.grad(condition[:, -1].sum(), seed, retain_graph=True)[0].any()
    heard = torch.autograd.grad(condition.sum(), speech)[0][:, :30].any()
    assert heard == hears_the_seeds_speech


def test_export_never_writes_over_a_folder(work, capsys):
    assert main(["export", str(work / "student"), "-o", str(work / "data")]) == 1
    assert "is not empty" in capsys.readouterr().err


def test_prepare_refuses_to_keep_another_hearing(work, tmp_path, capsys):
    options = ["prepare", work / "genea", "-o", work / "data", "--recipe", "paper"]
    vectors = ["--word-vectors", tiny_vectors(tmp_path / "other.vec", 4)]
    message = refusal(capsys, *options, *vectors, "--speech-encoder", work / "encoder")
    assert "word vectors words.vec" in message
    other = unpacked(tmp_path) / "paper" / "bundle"
    assert "another speech encoder" in refusal(capsys, *options, "--model", other)


def test_a_wide_student_gets_an_int8_graph(wide_bundle):
    sizes = [(wide_bundle / name).stat().st_size for name in ("student.int8.onnx", "student.onnx")]
    assert sizes[0] < 0.7 * sizes[1]
    bundle = Model(wide_bundle).bundle
    assert 1e-4 < error_of(open_backend("cpu-int8", bundle, True, 1), bundle, True) < 0.05
