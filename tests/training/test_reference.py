"""Against what the authors' released system computes."""

import json
import zlib

import numpy as np
import onnxruntime
import pytest
import torch

from cospeech.audio.files import write_wav
from cospeech.cli import main
from cospeech.formats.bvh_native import native_bvh
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import write_bvh
from cospeech.formats.npz import read_npz
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech.pose.joint_matrices import joint_transforms
from cospeech.pose.motion import Motion
from cospeech_exporter.dsg import authors_codec, read_authors_checkpoint
from cospeech_exporter.export import check_replaceable
from cospeech_training.data import genea
from cospeech_training.data.motion_files import read_motion
from paper_speech.stand_ins import tiny_encoder, tiny_vectors
from training.streaming import poses_from_run
from training.tiny import cospeech, refusal

CASES = [("x0_t0", 0, 1), ("x0_t499", 499, 1), ("x0_t999", 999, 1), ("x0_t499_no_speaker", 499, 0)]


def draw(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).astype("f")


def conditions(named):
    speech = np.zeros((1, 150, 1436), "f")
    speech[0, 30:, :-1] = draw("speech", (120, 1435))
    speaker = named * np.eye(18, dtype="f")[[5]]
    return {"seed": draw("seed", (1, 30, 2232)), "speech": speech, "speaker": speaker}


@pytest.fixture(scope="module")
def reference(shared):
    return np.load(shared / "reference" / "denoiser.npz")


@pytest.fixture(scope="module")
def statistics(shared):
    return [shared / "reference" / f"gesture_TWH_{name}_v0.npy" for name in ("mean", "std")]


@pytest.fixture(scope="module")
def authors_file(shared, tmp_path_factory):
    tensors = {}
    for name, entry in json.loads(
        (shared / "reference/checkpoint-tensors.json").read_text()
    ).items():
        z = draw(name, entry["shape"])
        is_gain = "norm" in name and name.endswith("weight")
        tensors[name] = torch.from_numpy(z / z.shape[1] ** 0.5 if z.ndim == 2 else is_gain + z / 10)
    torch.save(tensors, path := tmp_path_factory.mktemp("authors") / "model.pt")
    return path


@torch.no_grad()
def test_the_denoiser_matches(authors_file, reference):
    model = read_authors_checkpoint(authors_file).model("teacher")
    noisy = torch.from_numpy(draw("noisy", (1, 150, 2232)))
    for key, step, named in CASES:
        terms = model.terms(*map(torch.from_numpy, conditions(named).values()))
        clean = model.denoiser(noisy, torch.tensor([step]), terms)
        assert np.abs(clean[0, :, ::8].numpy() - reference[key]).max() < 1e-4
        if key == "x0_t499":
            hidden = model.denoiser.encoder_input(noisy, torch.tensor([step]), terms)
            assert np.abs(hidden[0].numpy() - reference["encoder_input_t499"]).max() < 1e-4


def test_an_imported_checkpoint_matches_and_runs(
    authors_file, reference, statistics, voice, tmp_path
):
    bundle, (mean, std) = tmp_path / "bundle", statistics
    hearing = ["--word-vectors", tiny_vectors(tmp_path / "words.vec")]
    hearing += ["--speech-encoder", tiny_encoder(tmp_path / "encoder", 1024)]
    cospeech("import-dsg", authors_file, "--mean", mean, "--std", std, *hearing, "-o", bundle)
    check_replaceable(bundle, read_authors_checkpoint(authors_file))  # so it can be run again
    session = onnxruntime.InferenceSession(bundle / "teacher.onnx")
    for key, step, named in CASES:
        feed = {"noisy": draw("noisy", (1, 150, 2232)), "step": np.array([step])}
        [motion] = session.run(None, feed | conditions(named))
        assert np.abs(motion[0, :150, ::8] - reference[key]).max() < 1e-4

    write_wav(audio := tmp_path / "speech.wav", voice[:24000])
    (words := tmp_path / "words.tsv").touch()
    cospeech("generate", audio, "--model", bundle, "--words", words, "-o", tmp_path / "out.npz")
    motion = read_npz(tmp_path / "out.npz")
    assert motion.rotations.shape == (45, 52, 4)
    assert np.isfinite(motion.rotations).all()
    first, streamed = poses_from_run(audio, bundle, last_frame=44)
    assert np.allclose(streamed, motion.rotations[first:], atol=1e-4)


def test_importing_keeps_another_bundle(authors_file, statistics, released, capsys):
    options = ["--mean", statistics[0], "--std", statistics[1], "--word-vectors", "unread.vec"]
    bundle = released.parent / "paper" / "bundle"
    assert "another model" in refusal(capsys, "import-dsg", authors_file, *options, "-o", bundle)


class Payload:
    def __reduce__(self):
        return print, ("the file ran code",)


@pytest.mark.parametrize(
    ("content", "message"), [({"a": Payload()}, "plain tensors"), ({}, "has no embed_timestep")]
)
def test_another_file_is_refused(tmp_path, capsys, content, message):
    torch.save(content, path := str(tmp_path / "model.pt"))
    others = ["--mean", path, "--std", path, "--word-vectors", path, "-o", str(tmp_path / "out")]
    assert main(["import-dsg", path, *others]) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_genea_survives_the_round_trip(shared, statistics, tmp_path):
    codec, captured = authors_codec(*statistics), read_motion(shared / "data/genea/sample1.bvh")
    tokens = codec.encode(captured.joint_rows(genea.SKELETON))
    assert tokens.shape == (759, 2232)
    rotations, translations = joint_transforms(tokens[:, :744] * codec.std + codec.mean)
    write_bvh(tmp_path / "a.bvh", native_bvh(Motion(rotations, translations[:, 0], codec.skeleton)))

    def by_name(bvh):
        joints = [bvh.skeleton.joints.index(name) for name in genea.SKELETON.joints]
        return bvh.local_transforms()[0][:, joints].astype(np.float64)

    turn = quat.multiply(quat.inverse(by_name(captured.bvh)), by_name(read_bvh(tmp_path / "a.bvh")))
    assert np.degrees(np.linalg.norm(quat.to_rotvec(turn), axis=-1)).max() < 0.01


def test_the_skeleton_is_geneas(shared):
    full = read_bvh(shared / "data/genea/genea_header.bvh").skeleton
    for name, parent in list(zip(genea.SKELETON.joints, genea.SKELETON.parents, strict=True))[1:]:
        assert full.joints[full.parents[full.joints.index(name)]] == genea.SKELETON.joints[parent]


def test_the_mean_pose_stands_with_its_arms_down(statistics):
    codec = authors_codec(*statistics)
    at = codec.decode(np.tile(codec.rest, (150, 1)), 0, 1).positions()[0]
    assert 1.45 < at[JOINT["head"], 1] < 1.7
    assert 0 < at[JOINT["leftFoot"], 1] < 0.2
    assert at[JOINT["rightHand"], 0] < 0 < at[JOINT["leftHand"], 0]
    assert at[JOINT["leftLowerArm"], 1] < at[JOINT["leftUpperArm"], 1] - 0.2
