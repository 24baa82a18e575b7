"""A character that says what you type, with Piper. A new line interrupts the one before.

pip install piper-tts
ORT_DISABLE_TELEMETRY=1 python -m piper.download_voices en_US-ljspeech-medium
python examples/tts_agent.py en_US-ljspeech-medium.onnx
"""

import sys

import numpy as np
import sounddevice

import cospeech  # Importing it before Piper keeps ONNX Runtime's telemetry off.

# isort: split
from piper import PiperVoice

voice = PiperVoice.load(sys.argv[1])
rate = voice.config.sample_rate
with cospeech.Engine(cospeech.load_config()) as engine, engine.client() as client:
    print(f"Type a line. To watch, run `cospeech view`. Poses: {engine.publish}", flush=True)
    for line in filter(str.strip, sys.stdin):
        speech = np.concatenate([chunk.audio_int16_array for chunk in voice.synthesize(line)])
        client.interrupt()
        if cue := client.say(speech, rate):
            cue.wait()
        sounddevice.play(speech, rate, latency="low")
    sounddevice.wait()
