"""Decides who may use the page, and keeps other sites from acting through an operator's browser."""

import asyncio
import base64
import hmac
import logging
import math
import re
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tilewatch.support.listening import Visitor
from tilewatch.web.connections import VISITOR

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 16_384

_GUESS_EVERY_S = 1.0
_LONGEST_WAIT_S = 3.0
_FORGIVEN_AFTER_S = 60.0
_LOG_EVERY_S = 10.0

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guesses:
    """After a wrong password, an address's passwords are looked at one a second, right or wrong."""

    def __init__(self) -> None:
        self._next_turn: dict[str, float] = {}
        self._count, self._logged_at = 0, -math.inf

    def take_turn(self, address: str) -> float | None:
        """How long to wait before looking at a password. None if too many are waiting."""
        now, turn = time.monotonic(), self._next_turn.get(address, -math.inf)
        if turn < now - _FORGIVEN_AFTER_S:
            return 0
        if turn > now + _LONGEST_WAIT_S:
            return None
        self._next_turn[address] = max(turn, now) + _GUESS_EVERY_S
        return max(0, turn - now)

    def was_right(self, address: str) -> None:
        if self._next_turn.get(address, math.inf) <= time.monotonic() + _GUESS_EVERY_S:
            del self._next_turn[address]

    def was_wrong(self, address: str) -> None:
        now, self._count = time.monotonic(), self._count + 1
        self._next_turn[address] = max(self._next_turn.get(address, now), now + _GUESS_EVERY_S)
        if now - self._logged_at > _LOG_EVERY_S:
            self._logged_at = now
            log.warning("A wrong password for the page came from %s (%d so far)", address, self._count)
            self._next_turn = {
                a: turn for a, turn in self._next_turn.items() if turn > now - _FORGIVEN_AFTER_S
            }


class Guard:
    def __init__(self, app: ASGIApp, password: str | None) -> None:
        self._app, self._password = app, password
        self._guesses = Guesses()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (await self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self._password is None and not _LOOPBACK_HOST.fullmatch(host):
            # Another site can point its own name at 127.0.0.1, but cannot make a browser send ours.
            return PlainTextResponse("Open this page as localhost, or give it a `password_file`.", 403)
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_link_to_page = scope["path"] == "/" and scope["method"] == "GET"
        origin = headers.get("origin", f"://{host}").partition("://")[2]
        if origin != host or (is_foreign and not is_link_to_page):
            return PlainTextResponse("Other sites may not use this page.", 403)
        visitor: Visitor = scope["state"][VISITOR]
        if self._password and (refusal := await self._check_password(headers, self._password, visitor)):
            return refusal
        visitor.is_admitted = True
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return PlainTextResponse(f"Send at most {MAX_BODY_BYTES} bytes, with a Content-Length.", 413)
        return None

    async def _check_password(self, headers: Headers, password: str, visitor: Visitor) -> Response | None:
        if "authorization" in headers:
            # A page that is already open is not slowed by somebody else's guesses.
            wait_s = 0 if visitor.is_admitted else self._guesses.take_turn(visitor.address)
            if wait_s is None:
                return PlainTextResponse("Too many wrong passwords. Wait.", 429, {"retry-after": "5"})
            if wait_s:
                await asyncio.sleep(wait_s)
            if self._knows_password(headers, password):
                if not visitor.is_admitted:
                    self._guesses.was_right(visitor.address)
                return None
            visitor.is_admitted = False
            self._guesses.was_wrong(visitor.address)
        challenge = {"www-authenticate": 'Basic realm="tilewatch", charset="UTF-8"'}
        return PlainTextResponse("Give the station's password, with any user name.", 401, challenge)

    @staticmethod
    def _knows_password(headers: Headers, password: str) -> bool:
        try:
            given = base64.b64decode(headers.get("authorization", "").partition(" ")[2]).partition(b":")[2]
        except ValueError:
            return False
        return hmac.compare_digest(given, password.encode())
