"""A character that says what you type, with Piper. A new line interrupts the one before.

It gestures to the words, and to tags: "[wave] Hello! The lifts are on your left."

pip install piper-tts
ORT_DISABLE_TELEMETRY=1 python -m piper.download_voices en_US-ljspeech-medium
python examples/tts_agent.py en_US-ljspeech-medium.onnx
"""

import sys

import numpy as np
import sounddevice

import cospeech  # Importing it before Piper keeps ONNX Runtime's telemetry off.
from cospeech_client import strip_tags

# isort: split
from piper import PiperVoice

voice = PiperVoice.load(sys.argv[1])
rate = voice.config.sample_rate
with cospeech.Engine(cospeech.load_config()) as engine, engine.client() as client:
    client.say(b"", rate, text="")  # This starts the aligner, so the first line need not wait.
    print(f"Type a line. To watch, run `cospeech view`. Poses: {engine.publish}", flush=True)
    for line in filter(str.strip, sys.stdin):
        sentences = [chunk.audio_int16_array for chunk in voice.synthesize(strip_tags(line))]
        speech = np.concatenate([*sentences, np.zeros(1, np.int16)])  # A line may be only tags.
        client.interrupt()
        if cue := client.say(speech, rate, text=line):  # Piper gives no word times.
            cue.wait()
        sounddevice.play(speech, rate, latency="low")
    sounddevice.wait()
