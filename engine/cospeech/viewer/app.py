"""The page, for an engine in any process or on any machine."""

from functools import partial
from pathlib import Path

from cospeech.choices import VIEW_PORT
from cospeech.web import Access, Gateway
from cospeech.web.page.server import PageServer
from cospeech_client.wire import DEFAULT_AGENT

_HOW_TO_DRIVE = "To direct it, give `cospeech view` the engine's speech address as --listen."


class Viewer(PageServer):
    """Serves the page at `url` while it is open. Port 0 takes any free port.

    `address` is the engine's pose stream, and `keys` are for one that is encrypted. The page can
    only watch, unless `listen` gives the engine's speech address. `access` stands in for `port`.
    """

    def __init__(
        self,
        address: str,
        port: int = VIEW_PORT,
        agent: str = DEFAULT_AGENT,
        keys: Path | None = None,
        *,
        listen: str = "",
        listen_keys: Path | None = None,
        access: Access | None = None,
        voice: Path | None = None,
    ) -> None:
        gateway = partial(
            Gateway,
            address,
            listen,
            access=access or Access(port=port),
            keys=listen_keys or keys,
            pose_keys=keys,
            agent=agent,
        )
        super().__init__(gateway, voice=voice, how_to_drive="" if listen else _HOW_TO_DRIVE)
