"""Export WavLM, or another encoder of the wav2vec 2.0 family, to ONNX."""

import logging
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from torch import nn

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.errors import UserError, needs_extra
from cospeech.model.backends.base import relative_error
from cospeech.speech.paper.encoder import STRIDE, WINDOW_SAMPLES, SpeechEncoder
from cospeech_exporter.int8 import quantised
from cospeech_exporter.tracing import traced, without_notes

# Of the error's norm over the states' norm, on speech.
TOLERANCES = {"int8": 0.1, "float32": 1e-3}

log = logging.getLogger("cospeech")


def load_encoder(name: str) -> nn.Module:
    """From the hub or a folder. Only tensors are read, and no code that comes with them is run."""
    with needs_extra("paper"):
        import transformers
    cure = "give the hub name or the folder of a WavLM model, such as microsoft/wavlm-large"
    try:
        model, report = transformers.AutoModel.from_pretrained(
            name,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"cannot load the speech encoder {name} ({cause}); {cure}") from error
    if getattr(model.config, "inputs_to_logits_ratio", None) != STRIDE:
        raise UserError(f"{name} does not turn a waveform into 50 states a second; {cure}")
    if missing := set(report["missing_keys"]) - {"masked_spec_embed"}:  # only training masks
        raise UserError(f"{name} lacks weights, such as {min(missing)}; download it again")
    return model.eval()


def encoder_graph(model: nn.Module, int8: bool = True) -> tuple[bytes, dict]:
    """The graph, and its width, precision and error. It stays float32 where int8 would harm it."""
    speech = read_audio(SAMPLE)[:WINDOW_SAMPLES]
    speech = (speech - speech.mean()) / speech.std()
    example = torch.from_numpy(speech)[None]
    with torch.no_grad():
        expected = model(example)[0][0].numpy()
    exact = without_notes(traced(model, [example], input_names=["audio"])).SerializeToString()

    for precision in ["int8", "float32"] if int8 else ["float32"]:
        graph = quantised(exact) if precision == "int8" else exact
        error = relative_error(SpeechEncoder(graph).states(speech), expected)
        if error < TOLERANCES[precision]:
            log.info("the encoder is in %s, %.2g%% from PyTorch", precision, 100 * error)
            return graph, {"width": expected.shape[1], "precision": precision, "error": error}
        log.warning("not using %s: it puts the encoder %.2g%% from PyTorch", precision, 100 * error)
    raise UserError("the speech encoder differs between ONNX and PyTorch; upgrade onnxruntime")
