"""The gateway's HTTP responses: the built page, and the headers that confine it."""

import mimetypes
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from websockets.datastructures import Headers
from websockets.http11 import Response

File = bytes | Path | Callable[[], bytes]
BUILT = Path(__file__).with_name("built")
BUILD_COMMAND = "npm --prefix clients/web ci && npm --prefix clients/web run build"

_POLICY = [
    "default-src 'none'",
    "script-src 'self' 'wasm-unsafe-eval'",  # The decoders of compressed avatars are WebAssembly.
    "worker-src 'self' blob:",  # three.js starts those decoders from blobs.
    "style-src 'self'",
    "img-src 'self' blob: data:",  # An avatar's textures are inside its file.
    "connect-src 'self' blob: data:",
    "media-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",  # Other sites cannot embed the owner's files.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # The next engine on this port may serve other files.
    "Connection": "close",
}
# A table of its own, because the shared one takes types from Windows' registry, and those vary.
_TYPES = mimetypes.MimeTypes().types_map[True] | {".ogg": "audio/ogg", ".glb": "model/gltf-binary"}


def built_files() -> dict[str, Path]:
    """By address. A request only picks from this list, and never becomes a path itself."""
    files = {
        f"/{path.relative_to(BUILT).as_posix()}": path
        for path in BUILT.rglob("*")
        if path.is_file()
    }
    return files | ({"/": files["/index.html"]} if "/index.html" in files else {})


def file_response(address: str, file: File) -> Response:
    """It may block."""
    body = file.read_bytes() if isinstance(file, Path) else file() if callable(file) else file
    suffix = ".html" if address == "/" else PurePosixPath(address).suffix
    return _response(HTTPStatus.OK, _TYPES.get(suffix, "application/octet-stream"), body)


def text_response(status: HTTPStatus, text: str, kind: str = "text/plain") -> Response:
    return _response(status, kind, f"{text}\n".encode())


def _response(status: HTTPStatus, kind: str, body: bytes) -> Response:
    kind += "; charset=utf-8" if kind.startswith("text/") else ""
    headers = Headers(_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))})
    return Response(status.value, status.phrase, headers, body)
