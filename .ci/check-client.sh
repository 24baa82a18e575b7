#!/usr/bin/env bash
# The Python client alone, in a clean environment outside the checkout: from its folder with the
# oldest packages that it allows, and from a git URL with the newest. It must bring nothing else,
# and must drive an engine. PYTHON names the interpreter; by default it is 3.10, if there is one.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'kill "${engine:-}" 2>/dev/null || true; rm -rf "$scratch"' EXIT
cd "$scratch"

if [[ -z "${PYTHON:-}" ]]; then
    PYTHON=python3
    for candidate in python3.10 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10.*/bin/python; do
        "$candidate" -V >/dev/null 2>&1 && PYTHON=$candidate
    done
fi
"$PYTHON" -m venv env

"$checkout/.venv/bin/python" -m cospeech run --source socket --no-recognition \
    --publish "ipc://$scratch/poses" --listen "ipc://$scratch/speech" 2>engine.log &
engine=$!

check() {
    env/bin/python -m pip install -q "$@"
    env/bin/python - "$scratch" <<'PYTHON' || { cat engine.log; exit 1; }
import asyncio
import sys
from importlib.metadata import distributions

import cospeech_client
from cospeech_client import AsyncClient, AsyncSubscriber, Client, Subscriber
from cospeech_client.voice.playback import Speech
from cospeech_client.voice.relay import Relay

installed = {each.name.replace("_", "-") for each in distributions()} - {"pip", "setuptools"}
assert installed == {"cospeech-client", "msgpack", "numpy", "pyzmq"}, installed
assert cospeech_client.__file__.startswith(sys.prefix), "this is the checkout"
speech, poses = f"ipc://{sys.argv[1]}/speech", f"ipc://{sys.argv[1]}/poses"

with Client(speech, timeout=60) as client, Subscriber(poses) as subscriber:
    assert client.say(bytes(3200), 16000) and subscriber.receive(60).rotations.shape[1] == 4


async def nod():
    events, relay = [], Relay(speech)
    async with AsyncClient(speech) as client, AsyncSubscriber(poses, on_event=events.append) as ann:
        assert "nod" in (await client.status())["gestures"] and await ann.receive(60)
        relay.start()
        relay.end(Speech("[nod]"))
        async for _ in ann:
            if any(event.text == "nod" for event in events):
                return await relay.close()


asyncio.run(asyncio.wait_for(nod(), 60))
PYTHON
    echo "the client works on $(env/bin/python -V), installed from: $*"
    env/bin/python -m pip uninstall -q -y cospeech-client msgpack numpy pyzmq
}

if env/bin/python -V | grep -q ' 3\.10\.'; then  # Newer Pythons have no wheels of these.
    check "$checkout/clients/python" msgpack==1.0.3 numpy==1.21.5 pyzmq==22.3.0
else
    check "$checkout/clients/python"
fi
check "git+file://$checkout#subdirectory=clients/python"
