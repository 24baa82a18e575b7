"""Audio files for the tests."""

import av
import numpy as np


def voice(seconds, rate=16000):
    """Buzzing syllables with pauses between them: the same sound at any rate."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * 140 * time + 9 * np.sin(2 * np.pi * 1.3 * time)
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 19))
    return (0.3 * buzz * np.sin(2 * np.pi * 1.5 * time).clip(0) ** 2).astype(np.float32)


def write_sound(path, samples, rate=16000, codec="pcm_s16le"):
    """`samples` is (samples,) or (2, samples)."""
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = "mono" if len(samples) == 1 else "stereo"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout=layout)
        container.start_encoding()
        if samples.size:
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    return path
