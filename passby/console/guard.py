"""Who may ask: every request passes here first.

The token travels in a header, never in a cookie: browsers add no header by themselves for another site, and
they would hand a cookie to every other port of the same host.
"""

import ipaddress
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"  # with this the browser refuses to turn any string into markup
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Only the page's own files, which say nothing of the sensor, are served without the token."""

    def __init__(self, app: ASGIApp, *, token: str, names: Iterable[str]) -> None:
        self._app, self._authorization = app, f"Bearer {token}".encode()
        self._names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] != "lifespan" else None
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._is_ours(host):
            return 403, "the console does not go by this name; start it with --allow-host NAME"
        if scope["path"] == "/" or scope["path"].startswith("/static/"):
            return None
        is_own_page = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not is_own_page or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return 403, "another site's page may not use the console"
        if not secrets.compare_digest(headers.get("authorization", "").encode(), self._authorization):
            return 401, "open the link that passby console printed"
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it cannot take a numeric address's place."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name) is not None
        except ValueError:
            return False
