"""Keep the libraries that cospeech uses from reporting to their makers."""

import os
import sys


def turn_off() -> None:
    """Each library reads its variable as it loads. Child processes inherit the variables."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    # A library that is already loaded has read its variable, so it is told directly.
    if runtime := sys.modules.get("onnxruntime"):
        runtime.disable_telemetry_events()
    if hub_settings := sys.modules.get("huggingface_hub.constants"):
        vars(hub_settings).update(HF_HUB_DISABLE_TELEMETRY=True)
