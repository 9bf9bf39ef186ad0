"""Decides who may use the page, and keeps other sites from acting through an operator's browser."""

import base64
import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16_384

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, password: str | None) -> None:
        self._app, self._password = app, password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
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
        if self._password and not self._knows_password(headers, self._password):
            challenge = {"www-authenticate": 'Basic realm="tilewatch", charset="UTF-8"'}
            return PlainTextResponse("Give the station's password, with any user name.", 401, challenge)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return PlainTextResponse(f"Send at most {MAX_BODY_BYTES} bytes, with a Content-Length.", 413)
        return None

    @staticmethod
    def _knows_password(headers: Headers, password: str) -> bool:
        try:
            given = base64.b64decode(headers.get("authorization", "").partition(" ")[2]).partition(b":")[2]
        except ValueError:
            return False
        return hmac.compare_digest(given, password.encode())
