"""A further process of an engine, which holds some of its agents.

It is a whole engine on private sockets, with keys that only its parent has. It reads its settings
from standard input, prints its address once it is ready, and ends when that input closes.
"""

import gc
import logging
import pickle
import shutil
import signal
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from cospeech.service.recognition import Recognition
from cospeech.service.server import Server
from cospeech.service.transports.zeromq import INNER_QUEUE


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    logging.basicConfig(format="%(message)s")
    config, relay_address = pickle.load(sys.stdin.buffer)
    with Server(replace(config, recognition=False)) as server, ExitStack() as stack:
        threading.Thread(target=_stop_with_parent, args=[server, config.keys], daemon=True).start()
        if config.recognition:  # Its model is large, and most workers never need it.
            recognition = Recognition(config, lazy=True)
            server.stage.listeners.recognition = stack.enter_context(closing(recognition))
        server.stage.performer.warm_up()
        sockets = server.sockets
        sockets.stamps_delays, sockets.poses.sndhwm = True, INNER_QUEUE
        sockets.poses.connect(relay_address)
        while sockets.poses not in sockets.ready:  # Poses are lost until the parent subscribes.
            sockets.wait(0.1)
            if server.stopped:
                return
        gc.freeze()
        print(sockets.speech_address, flush=True)
        server.run()


def _stop_with_parent(server: Server, keys: Path) -> None:
    sys.stdin.buffer.read()
    shutil.rmtree(keys.parent, ignore_errors=True)  # A parent that was killed has left them.
    server.stop()


if __name__ == "__main__":
    main()
