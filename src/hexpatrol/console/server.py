"""The console's web server, on a thread of its own.

A secret comes only in the Authorization header. There is no cookie for a browser to add by
itself, and no other site may set that header, so no other page can give an order.
"""

import asyncio
import json
import logging
import socket
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web
from xstatic.pkg import leaflet

from hexpatrol.console.access import Role, load_secrets
from hexpatrol.console.board import Board
from hexpatrol.console.orders import OrderQueue, read_request
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.errors import UserError

MAX_BODY_BYTES = 8_192
MAX_REQUESTS_A_SECOND = 20  # of each role, besides those that only look
_PAGE = Path(__file__).with_name("page")
_LONG_POLL_S = 5.0
_TAKEN_UP_S = 2.0
_LOOKING = Role.OPERATOR, Role.WATCHER
_EVERYWHERE = "0.0.0.0", "::"
_log = logging.getLogger(__name__)
_log.propagate = False  # a stranger's broken request is no news to the operator
_log.addHandler(logging.NullHandler())


def _refusal(kind: type[web.HTTPError], message: str) -> web.HTTPError:
    text = json.dumps({"accepted": False, "message": message})
    return kind(text=text, content_type="application/json")


class Server:
    def __init__(self, settings: ConsoleSettings, board: Board, orders: OrderQueue) -> None:
        self._settings, self._board, self._orders = settings, board, orders
        tls = settings.tls()
        self.secrets = load_secrets(settings.secrets)
        self._recent_s = {role: deque[float](maxlen=MAX_REQUESTS_A_SECOND) for role in Role}
        self._state = b""
        self._loop = asyncio.new_event_loop()
        self._renewed = asyncio.Event()
        self._runner = web.AppRunner(
            self._application(), access_log=None, logger=_log, shutdown_timeout=0.2
        )
        self._loop.run_until_complete(self._runner.setup())
        try:
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            listener = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            self._loop.close()
            raise UserError(
                f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}"
            ) from None
        self._loop.run_until_complete(web.SockSite(self._runner, listener, ssl_context=tls).start())
        host = socket.gethostname() if settings.host in _EVERYWHERE else settings.host
        host = f"[{host}]" if ":" in host else host
        self.address = f"http{'s' * bool(tls)}://{host}:{listener.getsockname()[1]}/"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def publish(self, snapshot: dict[str, Any]) -> None:
        """However many pages are open, it is written out once."""
        self._state = json.dumps(snapshot).encode()  # not queued: a busy server would hoard them
        self._loop.call_soon_threadsafe(self._renew)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._wind_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _wind_down(self) -> None:
        await self._runner.cleanup()
        orphans = asyncio.all_tasks() - {asyncio.current_task()}  # of pages that have gone
        for task in orphans:
            task.cancel()
        await asyncio.gather(*orphans, return_exceptions=True)

    def _renew(self) -> None:
        self._renewed.set()
        self._renewed.clear()

    def _application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.on_response_prepare.append(self._harden)
        app.add_routes(
            [
                web.get("/", self._get_page),
                web.static("/page", _PAGE),
                web.static("/leaflet", leaflet.BASE_DIR),
                web.get("/api/state", self._get_state),
                web.get("/api/chart", self._get_chart),
                web.get("/api/{picture:ground|backdrop}", self._get_picture),
                web.post("/api/{kind:orders|alarms|dismissals|acknowledgements}", self._post),
            ]
        )
        return app

    async def _harden(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(
            {
                "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; "
                f"form-action 'none'; img-src 'self' blob: data: {self._settings.tile_origin}",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-store",
            }
        )

    def _admit(self, request: web.Request, *roles: Role) -> Role:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        role = self.secrets.role_of(secret.strip()) if scheme.lower() == "bearer" else None
        if role is None:
            refusal = _refusal(web.HTTPUnauthorized, "this needs a secret that the console printed")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            raise refusal
        if role not in roles:
            raise _refusal(web.HTTPForbidden, f"the {role.value}'s secret does not allow this")
        own = f"{request.scheme}://{request.host}"
        if request.headers.get("Origin", own) != own:
            raise _refusal(web.HTTPForbidden, "another site may not use the console")
        return role

    async def _get_page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / "index.html")

    async def _get_state(self, request: web.Request) -> web.Response:
        """Only ever a snapshot made after the request, so a stuck console cannot look live."""
        role = self._admit(request, *_LOOKING)
        try:
            await asyncio.wait_for(self._renewed.wait(), _LONG_POLL_S)
        except asyncio.TimeoutError:
            raise _refusal(web.HTTPServiceUnavailable, "the console is held up") from None
        headers = {"Console-Role": role.value}
        return web.Response(body=self._state, content_type="application/json", headers=headers)

    async def _get_chart(self, request: web.Request) -> web.Response:
        self._admit(request, *_LOOKING)
        return web.json_response(self._board.chart and self._board.chart.to_json())

    async def _get_picture(self, request: web.Request) -> web.Response:
        self._admit(request, *_LOOKING)
        picture, chart = self._board.ground, self._board.chart
        if request.match_info["picture"] == "backdrop":
            picture = chart.backdrop if chart else None
        if picture is None:
            raise web.HTTPNotFound
        return web.Response(body=picture.content, content_type=picture.kind)

    async def _post(self, request: web.Request) -> web.Response:
        kind = request.match_info["kind"]
        role = self._admit(request, Role.OPERATOR, *[Role.PANEL] * (kind == "alarms"))
        recent_s, now_s = self._recent_s[role], time.monotonic()
        if len(recent_s) == recent_s.maxlen and now_s - recent_s[0] < 1:
            raise _refusal(web.HTTPTooManyRequests, f"over {MAX_REQUESTS_A_SECOND} a second")
        recent_s.append(now_s)
        try:
            data = json.loads(await request.read())
        except (ValueError, RecursionError):
            raise _refusal(web.HTTPBadRequest, "send a JSON object") from None
        try:
            reply = await self._reply(self._orders.put(read_request(kind, data, role)))
        except UserError as error:
            raise _refusal(web.HTTPBadRequest, str(error)) from None
        return web.json_response(reply, status=200 if reply["accepted"] else 409)

    async def _reply(self, future: Future[dict[str, Any]]) -> dict[str, Any]:
        """An order that cannot be given now must not be given later."""
        awaited = asyncio.wrap_future(future)
        with suppress(asyncio.TimeoutError):
            return await asyncio.wait_for(asyncio.shield(awaited), _TAKEN_UP_S)
        if future.cancel():
            raise _refusal(web.HTTPServiceUnavailable, "the console is held up: nothing was sent")
        return await awaited
