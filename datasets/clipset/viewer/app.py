"""The viewer's server, which gives each browser tab a clip of its own."""

import viser

from clipset.errors import InputError
from clipset.store.collection import ClipSet
from clipset.viewer.marks import Marks
from clipset.viewer.server import HOST, PrivateServer
from clipset.viewer.tab import Tab, meant_id


class Viewer:
    """Serves at `url` until it is closed. A port that is taken gives way to the next one."""

    def __init__(self, clips: ClipSet, clip_id: str | None = None, port: int = 8080) -> None:
        self._clips, self._marks = clips, Marks(clips)
        self._start = 0 if clip_id is None else _position(clips, clip_id)
        self._tabs: dict[int, Tab] = {}
        self._server = PrivateServer(port)
        self.url = f"http://{HOST}:{self._server.get_port()}"
        self._server.scene.configure_environment_map(None)  # Points and lines take no light.
        self._server.scene.set_up_direction("-y")
        self._server.gui.main_panel.dock_right()
        self._server.on_client_connect(self._open_tab)
        self._server.on_client_disconnect(self._close_tab)

    def close(self) -> None:
        """Waits for the marks that are being saved."""
        for tab in list(self._tabs.values()):
            tab.close()
        self._server.stop()
        self._marks.close()

    async def _open_tab(self, client: viser.ClientHandle) -> None:
        self._tabs[client.client_id] = Tab(client, self._clips, self._marks, self._start)

    async def _close_tab(self, client: viser.ClientHandle) -> None:
        if tab := self._tabs.pop(client.client_id, None):
            self._start = tab.position  # So that reloading a page does not lose its place.
            tab.close()


def _position(clips: ClipSet, clip_id: str) -> int:
    try:
        return clips.ids.index(clips[meant_id(clips, clip_id)].id)
    except KeyError as error:
        raise InputError(error.args[0]) from None
