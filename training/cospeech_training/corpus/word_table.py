"""The starter's word table, derived from all-MiniLM-L6-v2 (Apache-2.0).

A word's vector says which gesture it calls for. The model's whole vocabulary is compared with a few
example words for each gesture, so that near words work too.
"""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from cospeech.speech.words import WordTable, plain_words

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
EXAMPLES = {
    "wave": ["hello", "hi", "hey", "goodbye", "bye", "greetings", "good morning", "see you later"],
    "nod": ["yes", "yeah", "absolutely", "of course", "I agree", "okay", "exactly"],
    "shake": ["no", "nope", "never", "no way", "disagree", "absolutely not", "of course not"],
    "shrug": ["don't know", "no idea", "not sure", "who knows", "maybe", "whatever", "dunno"],
    "laugh": ["haha", "ha ha", "hilarious", "laughter", "lol", "hehe"],
}
# Near the examples in the embedding, but said all the time without any such gesture.
_PLAIN = """the a and but or so not nor now know knows knew knowing sure good morning see you later
what whenever wherever whoever whichever however ever always none nothing nobody neither oh ah well
way ways idea course right actually really probably possibly completely entirely agreement
agree agrees agreeing disagreement disagreed exact absolute hit his him high ha harsh la lo uh huh
ya ye yu fine true leaving departing greet greeting humor humour comedic hysterical"""
# Phrases, and words that the model's vocabulary splits in pieces.
_MORE_CANDIDATES = """hiya, howdy, hullo, heya, good bye, bye bye, good evening, good afternoon,
good night, see you soon, see ya, yup, yea, uh huh, that's right, for sure, sure thing,
all right, nah, nuh uh, not at all, absolutely not, of course not, certainly not, definitely not,
do not know, no clue, not certain, beats me, can't say, hard to say, who cares, hahaha,
hahahaha, hehehe, hah, lmao, so funny"""
_LEAST_SIMILARITY = 0.66  # cosine


def build_word_table() -> WordTable:
    tokenizer = Tokenizer.from_file(hf_hub_download(EMBEDDING_MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(hf_hub_download(EMBEDDING_MODEL, "onnx/model.onnx"))

    def embed(texts: list[str]) -> np.ndarray:
        encodings = tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        pooled = (session.run(None, feed)[0] * mask[..., None]).sum(1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    groups = [embed(texts) for texts in [*EXAMPLES.values(), _PLAIN.split()]]
    candidates = sorted(
        word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha() and word[1:]
    )
    candidates += [text.strip() for text in _MORE_CANDIDATES.split(",")]
    candidates += [text for texts in EXAMPLES.values() for text in texts]
    vectors = {}
    for first in range(0, len(candidates), 512):
        texts = candidates[first : first + 512]
        embedded = embed(texts)
        similarity = np.stack([(embedded @ group.T).max(1) for group in groups], 1)
        for text, scores in zip(texts, similarity, strict=True):
            nearest = scores.argmax()
            if nearest < len(EXAMPLES) and scores[nearest] >= _LEAST_SIMILARITY:
                vectors[" ".join(plain_words(text))] = np.eye(len(EXAMPLES))[nearest].tolist()
    return WordTable(list(EXAMPLES), vectors)
