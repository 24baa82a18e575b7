"""The WebSocket gateway, which also serves the page. See docs/web.md."""

from cospeech.web.access import Access
from cospeech.web.gateway import Gateway
from cospeech.web.page_socket import Page

__all__ = ["Access", "Gateway", "Page"]
