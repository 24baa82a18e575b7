"""The browser viewer: a subscriber that shows the pose stream on the mannequin."""

import io
import logging
import socket
import threading
from contextlib import redirect_stdout
from pathlib import Path
from typing import Self

from cospeech.errors import UserError
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.subscription import subscribe
from cospeech.viewer.mannequin import COLOURS, mannequin, skinning_transforms
from cospeech.viewer.private_server import HOST, PrivateServer
from cospeech_client import Pose
from cospeech_client.wire import DEFAULT_AGENT

_WAITING = "Waiting for the engine"


class Viewer:
    """Serves a page at `url` while it is open. Port 0 takes any free port.

    `server` is the viser server. Its scene has a robot's axes: +X forward, +Y left and +Z up.
    """

    def __init__(
        self, address: str, port: int = 8080, agent: str = DEFAULT_AGENT, keys: Path | None = None
    ) -> None:
        try:
            socket.create_server((HOST, port)).close()  # viser would quietly take another port
        except (OSError, OverflowError) as error:
            raise UserError(
                f"the viewer's port {port} is in use or not allowed; "
                "close the program that holds it, or choose another port"
            ) from error
        self._subscriber = subscribe(address, agent, keys)
        # Browsers open spare connections, and each unused one would print a traceback.
        logging.getLogger("websockets.server").setLevel(logging.CRITICAL)
        with redirect_stdout(io.StringIO()):  # viser prints a banner even when not verbose
            self.server = PrivateServer(port)
        self.url = f"http://{HOST}:{self.server.get_port()}"
        self._build_page(agent)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="viewer", daemon=True)
        self._thread.start()

    def _build_page(self, agent: str) -> None:
        gui, scene, camera = self.server.gui, self.server.scene, self.server.initial_camera
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.add_text("Agent", agent, disabled=True)
        self._status = gui.add_text("Stream", _WAITING, disabled=True)
        camera.position, camera.look_at, camera.fov = (3.6, -0.6, 1.45), (0, 0, 0.98), 0.62
        scene.add_grid("/floor", 6, 6, section_color=(200, 200, 200), fade_distance=9)
        scene.configure_environment_map(environment_intensity=0.35)
        scene.add_light_directional("/key", intensity=1.3, position=(3, -2, 3))
        scene.add_frame("/mannequin", show_axes=False, wxyz=(0.5, 0.5, 0.5, 0.5))
        self._parts = {
            name: scene.add_mesh_simple(
                f"/mannequin/{name}",
                mesh.vertices,
                mesh.faces,
                color=COLOURS[name],
                receive_shadow=False,
            )
            for name, mesh in mannequin().items()
        }

    def _follow(self) -> None:
        with self._subscriber:
            misses = 0
            while not self._closing.is_set():
                pose = self._subscriber.receive(0.1)
                while pose and (newer := self._subscriber.receive(0)):
                    pose = newer
                misses = 0 if pose else misses + 1
                if pose and self.server.get_clients():
                    self._show(pose)
                elif misses == 10:
                    self._set_status(_WAITING)

    def _show(self, pose: Pose) -> None:
        motion = Motion.of([pose])
        transforms, (face,) = skinning_transforms(motion)[0], motion.channels.get(FACE, [None])
        # A few vertex buffers cost far less to send than viser's two messages for every bone.
        with self.server.atomic():
            for name, mesh in mannequin().items():
                self._parts[name].vertices = mesh.posed(transforms, face)[0]
        self._set_status("Live")

    def _set_status(self, text: str) -> None:
        if self._status.value != text:
            self._status.value = text  # type: ignore[misc]  # mypy misses viser's setter

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        with redirect_stdout(io.StringIO()):
            self.server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
