"""ONNX Runtime on the CPU, set up once for every graph that the engine runs."""

from pathlib import Path

import onnxruntime


def cpu_session(graph: Path | str | bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """`threads` of 0 takes every core."""
    # Older Windows builds report through the system, and ignore ORT_DISABLE_TELEMETRY.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    # Spinning would burn a core between a live stream's hops.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        graph,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # that kernel is slower than the two it fuses
    )
