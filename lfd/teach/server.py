"""A viser server that only this machine's own page can use."""

import io
import logging
import re
from contextlib import redirect_stdout, suppress

import viser
from websockets.exceptions import ConnectionClosed

from lfd.arrays import count

LOOPBACK = "127.0.0.1"

# viser has no setting for the tab's title, its hotkeys are dead while a field has the focus, and
# it dims the text of a notification.
_SCRIPT = """<img hidden src="data:," onerror="
document.title = 'lfd teach';
addEventListener(
    'pointerdown', e => e.target.matches('canvas') && document.activeElement.blur(), true);
document.head.appendChild(document.createElement('style')).textContent =
    '.mantine-Notification-description { color: inherit !important }'">"""


class LocalServer(viser.ViserServer):
    """On loopback, with no share button and no tunnel.

    Args:
        port: The first to try; 0 for any that is free.
    """

    def __init__(self, port: int) -> None:
        with redirect_stdout(io.StringIO()):  # viser's banner
            super().__init__(LOOPBACK, count(port, "The port", 0, 64_000), "lfd teach", False)
        logging.getLogger("websockets.server").addFilter(_is_news)
        self._websock_server.on_client_connect(self._admit)
        self.gui.configure_theme(
            dark_mode=True, show_share_button=False, show_logo=False, brand_color=(20, 90, 160)
        )
        self.gui.add_html(_SCRIPT)

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://{LOOPBACK}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Never: viser would open a public tunnel for any client that asks, button or not."""

    def stop(self) -> None:
        """Stop serving, without viser's farewell."""
        with redirect_stdout(io.StringIO()):
            super().stop()

    async def _admit(self, client: viser.infra.WebsockClientConnection) -> None:
        """Browsers let any web site open a socket to loopback, and viser accepts them all."""
        socket = self._websock_server._live_connections[client.client_id]
        headers = socket.request.headers if socket.request else {}
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host) or origin != f"http://{host}":
            await socket.close(1008, "Only the page of lfd teach may connect.")
            with suppress(ConnectionClosed):
                async for _ in socket:  # what it has already sent is never acted on
                    pass


def _is_news(record: logging.LogRecord) -> bool:
    """Browsers open spare connections and drop them, and each would print a traceback."""
    return record.msg != "opening handshake failed"
