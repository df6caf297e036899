"""The web role: one socket, served by uvicorn until the service stops."""

import socket
import threading

import uvicorn

from settlewatch.config.site import Site
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.health import Health
from settlewatch.store.base import Store
from settlewatch.views.web.app import build_app


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, health: Health, stop: threading.Event) -> None:
        super().__init__(config)
        self._health, self._stop = health, stop

    async def on_tick(self, counter: int) -> bool:
        self._health.beat("web", within_s=120)
        return await super().on_tick(counter) or self._stop.is_set()


class WebServer:
    """Binds at once, so that a taken port stops the service before anything else starts."""

    def __init__(self, site: Site, store: Store, health: Health) -> None:
        self._app = build_app(site, store, health)
        self._health = health
        host, port = site.web.address
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise SettlewatchError(
                f"The page cannot listen on {site.web.listen}: {error.strerror}. "
                "Stop the program that uses that port, or change `listen` under [web]."
            ) from None
        # Connections inherit this; without it, each answer waits 40 ms for a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}"

    def run(self, stop: threading.Event) -> None:
        config = uvicorn.Config(
            self._app,
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        # uvicorn closes the socket it is given; a copy keeps the port for a restart after a crash.
        with self._socket.dup() as copy:
            _Server(config, self._health, stop).run([copy])
        self.close()

    def close(self) -> None:
        self._socket.close()
