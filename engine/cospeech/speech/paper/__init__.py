"""The speech values of DiffuseStyleGesture+, on NumPy and ONNX Runtime."""

from cospeech.speech.paper.hearing import PaperHearing

__all__ = ["PaperHearing"]
