"""A viser server that only this machine's own pages can use, and that contacts nobody."""

import io
import re
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NoReturn
from unittest.mock import patch

import viser
import websockets.asyncio.server

from clipset.errors import InputError

HOST = "127.0.0.1"
# With any port, since an SSH tunnel may change it. None is a client that is not a web page.
_OWN_PAGES = [re.compile(r"http://(127\.0\.0\.1|localhost)(:\d+)?"), None]


class PrivateServer(viser.ViserServer):
    def __init__(self, port: int) -> None:
        if not 0 <= port < 2**16:
            raise InputError(f"--port must be between 0 and 65535, not {port}")
        # Any site open in the browser can reach loopback, and viser has no option to check origins.
        serve = partial(websockets.asyncio.server.serve, origins=_OWN_PAGES)
        with (
            patch.object(websockets.asyncio.server, "serve", serve),
            redirect_stdout(io.StringIO()),
        ):
            super().__init__(host=HOST, port=port, label="c2v", verbose=False)
        self.gui.configure_theme(show_share_button=False, show_logo=False, control_width="large")

    def request_share_url(self, *_: Any, **__: Any) -> NoReturn:
        """viser would publish the scene through a relay on the internet, at a client's request."""
        raise PermissionError("c2v view does not share its scene")
