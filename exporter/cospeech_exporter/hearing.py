"""Write the hearing folder that the paper recipe's speech values need."""

import json
from pathlib import Path

from cospeech.errors import UserError
from cospeech.files import check_new_folder, file_checksum, written_whole
from cospeech.speech.paper import hearing
from cospeech_exporter.speech_encoder import encoder_graph, load_encoder
from cospeech_exporter.word_vectors import write_word_vectors


def write_hearing(
    folder: Path,
    word_vectors: Path,
    speech_encoder: str = "microsoft/wavlm-large",
    int8: bool = True,
) -> None:
    """`word_vectors` is a fastText .vec or .bin file, `speech_encoder` a hub name or a folder."""
    check_new_folder(folder)
    if not word_vectors.is_file():
        raise UserError(f"there is no file {word_vectors}; give a fastText .vec or .bin file")
    model = load_encoder(speech_encoder)
    with written_whole(folder) as scratch:
        scratch.mkdir()
        word_width = write_word_vectors(word_vectors, scratch)
        graph, encoder = encoder_graph(model, int8)
        (scratch / hearing.ENCODER).write_bytes(graph)
        manifest = {
            "format": hearing.FORMAT_VERSION,
            "encoder": encoder | {"checksum": file_checksum(scratch / hearing.ENCODER)},
            "word_width": word_width,
            "made_from": _sources(word_vectors, speech_encoder, int8),
            "sizes": {path.name: path.stat().st_size for path in sorted(scratch.iterdir())},
        }
        (scratch / hearing.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")


def provide_hearing(folder: Path, word_vectors: Path, speech_encoder: str, int8: bool) -> None:
    """Write the folder, or keep the one that an earlier run made from the same sources."""
    if not folder.exists():
        return write_hearing(folder, word_vectors, speech_encoder, int8)
    given = _sources(word_vectors, speech_encoder, int8)
    # Release 0.1.0 did not record them.
    made_from = json.loads((folder / hearing.MANIFEST).read_bytes()).get("made_from", given)
    for name, value in made_from.items():
        if value != given[name]:
            raise UserError(
                f"{folder} was made with {name} {value} (now {given[name]}); "
                "choose a new output folder"
            )


def _sources(word_vectors: Path, speech_encoder: str, int8: bool) -> dict[str, str | bool]:
    """These are names and not paths, because a bundle carries them to other people."""
    return {
        "word vectors": f"{word_vectors.name} of {word_vectors.stat().st_size} bytes",
        "speech encoder": Path(speech_encoder).name,
        "int8": int8,
    }
