#!/usr/bin/env bash
# Pipecat and LiveKit Agents, for the tests of their adapters. They get an environment of their own,
# because Pipecat needs older protobuf, soundfile and soxr than the other tests use.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v espeak-ng >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends espeak-ng
fi

python3 -m venv tests/voice/.venv
tests/voice/.venv/bin/python -m pip install -q -e "./clients/python[pipecat,livekit]"
