"""The ASGI application: checks each request, calls its operation and shapes the answer."""

import logging
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from settlewatch.config.site import Site
from settlewatch.domain.assessment import Language
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.health import Health
from settlewatch.domain.times import now_ms
from settlewatch.i18n import LANGUAGES
from settlewatch.store.base import Store
from settlewatch.views.web import api, pages
from settlewatch.views.web.access import SESSION_S, Access
from settlewatch.views.web.operations import Call, Operation, Problem
from settlewatch.views.wording import FOLDER, Wording

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 16 << 10
_HEADERS = {
    # plotly.js sets inline styles, and makes its picture download from a blob.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Credentials(msgspec.Struct):
    name: str
    password: str


def build_app(site: Site, store: Store, health: Health) -> ASGIApp:
    router = _Router(site, store, health)
    # Found without importing plotly: only the script that it ships is used.
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    routes = [
        *(
            Route(operation.path, router.endpoint(operation), methods=[operation.method])
            for operation in (*api.OPERATIONS, *pages.OPERATIONS)
        ),
        Route("/session", router.sign_in, methods=["POST"]),
        Route("/session", router.sign_out, methods=["DELETE"]),
        Mount("/static", StaticFiles(directory=FOLDER / "static")),
        Mount("/plotly", StaticFiles(directory=Path(plotly.origin).with_name("package_data"))),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(GZipMiddleware, compresslevel=2)],
        exception_handlers={HTTPException: _answer_error, SettlewatchError: _answer_error},
    )
    return _guarded(app, router.access)


class _Router:
    def __init__(self, site: Site, store: Store, health: Health) -> None:
        self._site, self._store, self._health = site, store, health
        self._structures = {structure.id: structure for structure in site.structures}
        self.access = Access(site)

    def endpoint(self, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
        kind = get_type_hints(operation.handler)["arguments"]

        async def answer(request: Request) -> Response:
            call = self._admit(request, operation)
            arguments = await _arguments(request, kind)
            result = await run_in_threadpool(operation.handler, call, arguments)
            response = result if isinstance(result, Response) else api.json_response(result)
            response.headers["Cache-Control"] = "no-store"
            return response

        return answer

    async def sign_in(self, request: Request) -> Response:
        credentials = await _arguments(request, Credentials)
        user = self.access.verify(request, credentials.name, credentials.password)
        if user is None:
            raise HTTPException(401, "The name or the password is wrong.")
        response = Response(status_code=204)
        response.set_cookie(
            self.access.cookie,
            self.access.start_session(user),
            max_age=SESSION_S,
            httponly=True,
            samesite="lax",  # a link in a notification must arrive signed in
            secure=request.headers.get("origin", "").startswith("https:"),
        )
        return response

    async def sign_out(self, request: Request) -> Response:
        self.access.end_session(request)
        response = Response(status_code=204)
        response.delete_cookie(self.access.cookie)
        return response

    def _admit(self, request: Request, operation: Operation) -> Call:
        structure_id = request.path_params.get("id")
        call = Call(
            site=self._site,
            store=self._store,
            health=self._health,
            now_ms=now_ms(),
            wording=Wording(self._language(request), self._site.zone),
            user=self.access.user_of(request),
            addressed=self._structures.get(structure_id or ""),
        )
        if operation.open_to != "anyone" and not call.may_view:
            # The page has its own form, and must not set off the browser's password box.
            from_page = "x-requested-with" in request.headers
            challenge = {"WWW-Authenticate": 'Basic realm="Settlewatch", charset="UTF-8"'}
            raise HTTPException(401, "Sign in first.", None if from_page else challenge)
        if operation.open_to == "operator" and not call.may_operate:
            raise HTTPException(403, "Only an operator may do this.")
        if structure_id and call.addressed is None:
            raise HTTPException(404, f"There is no building {structure_id!r}.")
        return call

    def _language(self, request: Request) -> Language:
        asked = request.query_params.get("lang") or request.cookies.get("settlewatch_lang")
        return asked if asked in LANGUAGES else self._site.site.language


async def _arguments[T](request: Request, kind: type[T]) -> T:
    try:
        if request.method != "POST":
            return msgspec.convert(dict(request.query_params), kind, strict=False)
        return msgspec.json.decode(await _json_body(request), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{error}. /openapi.json describes the request.") from None


async def _json_body(request: Request) -> bytes:
    # Another page can post a form unasked, but cannot send JSON without our leave.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "Send the body as application/json.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, "A request holds at most 16 KB. Shorten the comment.")
    return body


def _answer_error(_: Any, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return api.json_response(Problem(error.detail), error.status_code, error.headers)
    if isinstance(error, InputError):
        return api.json_response(Problem(str(error)), 400)
    log.debug("A request failed: %s", error)
    return api.json_response(Problem(str(error)), 503)


def _guarded(app: ASGIApp, access: Access) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        try:
            access.check_source(scope["method"], Headers(scope=scope))
        except HTTPException as refusal:
            await _answer_error(None, refusal)(scope, receive, send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guard
